package gcp

import "time"

// TimeOf reads a timestamp in a reply. It is zero if the service does not say.
func TimeOf(text string) time.Time {
	parsed, _ := time.Parse(time.RFC3339, text)
	return parsed.UTC()
}
