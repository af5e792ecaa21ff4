package main

import (
	"context"
	"log/slog"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
)

// abortUploads has S3 drop the uploads that a job's killed and cancelled attempts began. No listing of
// objects shows them, and they are kept and billed until then. It takes rights that a worker may lack,
// so a failure is only logged.
func abortUploads(ctx context.Context, bucket *blob.Bucket, p place) {
	var client *s3.Client
	u, err := url.Parse(p.Bucket)
	if err != nil || !bucket.As(&client) {
		return
	}
	root := u.Query().Get("prefix")
	pages := s3.NewListMultipartUploadsPaginator(client, &s3.ListMultipartUploadsInput{Bucket: &u.Host, Prefix: new(root + p.Output)})
	for err == nil && pages.HasMorePages() {
		var page *s3.ListMultipartUploadsOutput
		page, err = pages.NextPage(ctx)
		if err != nil {
			break
		}
		err = requests(ctx, len(page.Uploads), func(ctx context.Context, i int) error {
			upload := page.Uploads[i]
			if !p.owns(strings.TrimPrefix(*upload.Key, root)) {
				return nil
			}
			_, err := client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &u.Host, Key: upload.Key, UploadId: upload.UploadId})
			return err
		})
	}
	if err != nil {
		slog.Warn("unfinished uploads may remain", "directory", p.Output, "error", err)
	}
}
