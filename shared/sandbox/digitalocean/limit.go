package digitalocean

import (
	"slices"
	"strconv"
	"time"
)

// admit counts the call against both limits. The headers describe the hourly
// one; Retry-After comes only with the per-minute one.
func (c *call) admit() bool {
	c.Calls = c.within(c.Calls, time.Hour)
	hourly := c.settings.PerHour
	admitted := (hourly <= 0 || len(c.Calls) < hourly) && c.roomThisMinute(c.Calls, c.settings.PerMinute)
	if admitted {
		c.Calls = append(c.Calls, c.now.UnixMilli())
	}
	if hourly > 0 {
		c.header.Set("Ratelimit-Limit", strconv.Itoa(hourly))
		c.header.Set("Ratelimit-Remaining", strconv.Itoa(max(hourly-len(c.Calls), 0)))
		c.header.Set("Ratelimit-Reset", strconv.FormatInt(wholeSeconds(c.Calls[0]+time.Hour.Milliseconds()), 10))
	}
	return admitted
}

func (c *call) roomThisMinute(times []int64, limit int) bool {
	recent := c.within(times, time.Minute)
	if limit <= 0 || len(recent) < limit {
		return true
	}
	wait := recent[len(recent)-limit] + time.Minute.Milliseconds() - c.now.UnixMilli()
	c.header.Set("Retry-After", strconv.FormatInt(wholeSeconds(wait), 10))
	return false
}

func (c *call) within(times []int64, window time.Duration) []int64 {
	first, _ := slices.BinarySearch(times, c.now.Add(-window).UnixMilli()+1)
	return times[first:]
}

func wholeSeconds(milliseconds int64) int64 { return (milliseconds + 999) / 1000 }
