//go:build !baseline

package main

// internalJobs use internal packages or API that another checkout may lack, or have in another form. The
// files without a build tag are compiled against the baseline too, so they keep to the released API.
func (l lab) internalJobs() []job {
	jobs := append(l.adderJobs(), l.splitJob(), l.getJob(), l.topJob(), l.fewKeysJob(), l.sortByJob(), l.baseJob(), l.floorsJob())
	jobs = append(jobs, l.encryptionJobs()...)
	for _, j := range jobs {
		for i := range j.sides {
			j.sides[i].twinned = false // the baseline's build has no such job
		}
	}
	return jobs
}
