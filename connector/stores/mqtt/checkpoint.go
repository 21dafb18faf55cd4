package mqtt

import (
	"github.com/pulsarwire/pulsarwire/connector"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/checkpoint"
)

const (
	checkpointKind   = "mqtt"
	checkpointFormat = 2
)

// state is a checkpoint's content.
type state struct {
	// Format is missing in format 1, which has neither Dropped nor Behind.
	Format   int    `json:"format,omitempty"`
	Name     string `json:"name,omitempty"`
	Topic    string `json:"topic"`
	Messages *int64 `json:"messages"`
	// Dropped and Behind are a dropWatch's.
	Dropped uint64 `json:"dropped,omitempty"`
	Behind  bool   `json:"behind,omitempty"`
}

// readCheckpoint returns nil for the zero checkpoint.
func (s *Source) readCheckpoint(from connector.Checkpoint) (*state, error) {
	saved, err := checkpoint.Read[state](from, checkpointKind, checkpointFormat)
	switch {
	case saved == nil:
		return nil, err
	case saved.Messages == nil || *saved.Messages < 0:
		return nil, checkpoint.Errorf("it has no count of messages")
	case saved.Topic != s.config.Topic:
		return nil, checkpoint.Errorf("it is for the topic %.80q, not %.80q", saved.Topic, s.config.Topic)
	case saved.Name != s.config.Name:
		return nil, checkpoint.Errorf("it is for the Name %.80q, not %.80q", saved.Name, s.config.Name)
	}
	return saved, nil
}

// count is 0 for nil.
func (s *state) count() int64 {
	if s == nil {
		return 0
	}
	return *s.Messages
}
