package stream

import "context"

// A Batch is a reusable piece of work in a [Pipeline].
type Batch interface {
	// Process runs on a goroutine of its own, beside that of other batches.
	Process() error
	// Deliver follows a Process that succeeded, on the goroutine that uses the pipeline. It empties the batch.
	Deliver() error
}

// A Pipeline processes batches side by side, and delivers them in the order in which they were submitted. It has
// one batch for each worker. The caller counts as a worker, since the batch that it fills is not being processed.
//
// A panic or a runtime.Goexit in Process becomes an error. After any error, only Stop may be called.
type Pipeline[B Batch] struct {
	slots   []pipelineSlot[B] // a ring, in which the oldest batch follows the current one
	current int
}

type pipelineSlot[B Batch] struct {
	batch      B
	processing call[struct{}] // nil unless the batch was submitted and has not been waited for
}

// NewPipeline makes all batches at once, so they should allocate on first use. The caller must Drain or Stop it.
func NewPipeline[B Batch](workers int, newBatch func() B) *Pipeline[B] {
	p := &Pipeline[B]{slots: make([]pipelineSlot[B], workers)}
	for i := range p.slots {
		p.slots[i].batch = newBatch()
	}
	return p
}

// Current returns the batch to fill.
func (p *Pipeline[B]) Current() B { return p.slots[p.current].batch }

// Submit starts to process the current batch. If no other is free, it waits for the oldest and delivers it.
func (p *Pipeline[B]) Submit() error {
	full := &p.slots[p.current]
	full.processing = start(func() (struct{}, error) { return struct{}{}, full.batch.Process() })
	p.current = (p.current + 1) % len(p.slots)
	return p.slots[p.current].deliver()
}

// Drain delivers all batches that were submitted. The current one stays as it is.
func (p *Pipeline[B]) Drain() error {
	for i := range p.slots {
		if err := p.slots[(p.current+i)%len(p.slots)].deliver(); err != nil {
			return err
		}
	}
	return nil
}

// Stop waits for the batches that are being processed, and delivers none.
func (p *Pipeline[B]) Stop() {
	for i := range p.slots {
		if p.slots[i].processing != nil {
			_ = p.slots[i].wait()
		}
	}
}

func (s *pipelineSlot[B]) deliver() error {
	if s.processing == nil {
		return nil
	}
	if err := s.wait(); err != nil {
		return err
	}
	return s.batch.Deliver()
}

// wait cannot be cancelled, so that no Process outlives its pipeline.
func (s *pipelineSlot[B]) wait() error {
	_, err := s.processing.wait(context.Background())
	s.processing = nil
	return err
}
