package mqtt

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/pulsarwire/pulsarwire/conn"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/retry"
)

const (
	// maxFailures is how many connections in a row may fail, or end before they are steady.
	maxFailures = 32
	stableAfter = 10 * time.Second
	minPause    = 100 * time.Millisecond

	subscriptionRefused = 0x80
	// barrierFilter is never subscribed to.
	barrierFilter = "pulsarwire/never-subscribed"
)

// ErrSessionLost is matched when the broker no longer has the session that kept the source's messages.
var ErrSessionLost = errors.New("the broker has lost the session, and with it any messages that it held")

// subscriber fills an inbox, over one connection after another.
type subscriber struct {
	*endpoint
	filter     string
	qos        byte
	persistent bool
	skipLost   bool
	maxPause   time.Duration
	logger     *slog.Logger
	inbox      *inbox

	// hadSession tells whether the broker should remember the client.
	hadSession bool
	// wantsDropCount ends when the broker hangs up on that subscription, as some do on one that they forbid.
	wantsDropCount bool
	// current is run's, and stop's once that has returned.
	current *connection
	// unanswered is current's subscription, while its answer is behind a backlog.
	unanswered paho.Token
	cancel     context.CancelFunc
	done       chan struct{}
}

// start returns once the first connection is subscribed.
func (s *subscriber) start(ctx context.Context) error {
	s.inbox = newInbox()
	if err := s.attach(ctx); err != nil {
		return err
	}
	ctx, s.cancel = context.WithCancel(context.Background())
	s.done = make(chan struct{})
	go func() {
		defer close(s.done)
		s.inbox.fail(s.run(ctx))
	}()
	return nil
}

func (s *subscriber) attach(ctx context.Context) error {
	c, err := s.connect(ctx, s.persistent, s.inbox.put)
	if err != nil {
		return err
	}
	if s.persistent && s.hadSession && !c.resumed {
		if !s.skipLost {
			return s.refuseNewSession(ctx, c)
		}
		s.logger.Warn(ErrSessionLost.Error(), "client_id", s.clientID)
	}
	if s.wantsDropCount {
		c.Subscribe(dropCountTopic, 0, nil) // a refusal only leaves us without it
	}
	if err := s.subscribe(ctx, c); err != nil {
		hungUp := c.lost() != nil && conn.Retryable(err)
		c.close()
		if hungUp && s.wantsDropCount && s.current == nil {
			s.logger.Warn("the broker has hung up on the subscription to its count of dropped messages", "cause", err.Error())
			s.wantsDropCount = false
			return s.attach(ctx)
		}
		return err
	}
	s.current, s.hadSession = c, true
	return nil
}

// refuseNewSession removes the session that connecting has made, which the next run would take for the lost one.
func (s *subscriber) refuseNewSession(ctx context.Context, c *connection) error {
	c.close()
	if clean, err := s.connect(ctx, false, nil); err == nil {
		clean.close()
	}
	return fmt.Errorf("mqtt: the client_id %.80q at %s: %w; SkipLostSession goes on without them", s.clientID, s.address, ErrSessionLost)
}

func (s *subscriber) subscribe(ctx context.Context, c *connection) error {
	token := c.Subscribe(s.filter, s.qos, nil)
	s.unanswered = nil
	ticker := time.NewTicker(minPause)
	defer ticker.Stop()
	for deadline, answered := time.Now().Add(answerTimeout), token.Done(); ; {
		select {
		case <-answered:
			if token.Error() == nil {
				return s.checkGrant(token)
			}
			answered = nil // the connection is ending, and has the real cause
		case <-c.alive.Done():
			return s.classify(ctx, "subscribe at", c.lost())
		case <-ctx.Done():
			return ctx.Err()
		case now := <-ticker.C:
			if s.inbox.isFull() {
				s.unanswered = token // the backlog has to be read first
				return nil
			}
			if now.After(deadline) {
				return s.classify(ctx, "subscribe at", fmt.Errorf("no answer within %s", answerTimeout))
			}
		}
	}
}

func (s *subscriber) checkGrant(token paho.Token) error {
	answer, ok := token.(*paho.SubscribeToken)
	if !ok || token.Error() != nil {
		return nil // the connection is ending, and has the real cause
	}
	for _, granted := range answer.Result() {
		if granted >= subscriptionRefused {
			return fmt.Errorf("mqtt: %s refuses the subscription to %.80q", s.address, s.filter)
		}
		if granted == 0 && s.persistent {
			return fmt.Errorf("mqtt: %s grants only QoS 0, at which it keeps no messages; set QoS to 0 to accept that", s.address)
		}
		if granted < s.qos {
			s.logger.Warn("the broker grants a lower QoS", "asked", s.qos, "granted", granted)
		}
	}
	return nil
}

// follow returns nil once the connection has ended.
func (s *subscriber) follow(ctx context.Context) error {
	var answered <-chan struct{}
	if s.unanswered != nil {
		answered = s.unanswered.Done()
	}
	for {
		select {
		case <-answered:
			if err := s.checkGrant(s.unanswered); err != nil {
				return err
			}
			answered = nil
		case <-s.current.alive.Done():
			return nil
		case <-ctx.Done():
			return errClosed
		}
	}
}

// run reconnects until ctx ends, or a retry cannot help, or too many have failed.
func (s *subscriber) run(ctx context.Context) error {
	for failures := 0; ; {
		since := time.Now()
		if err := s.follow(ctx); err != nil {
			return err
		}
		err := s.classify(ctx, "read from", s.current.lost())
		s.current.close()
		if time.Since(since) >= stableAfter {
			failures = 0
		}
		for ; err != nil; err = s.attach(ctx) {
			if !conn.Retryable(err) {
				return err
			}
			if failures++; failures > maxFailures {
				return fmt.Errorf("%w; that is %d failures in a row. Does another client use the client_id %.80q?", err, failures, s.clientID)
			}
			s.logger.Warn("reconnecting to the MQTT broker", "cause", err.Error())
			pause := retry.Delay(minPause, s.maxPause, failures-1)
			if retry.Sleep(ctx, pause/2+rand.N(pause/2)) != nil {
				return errClosed
			}
		}
	}
}

// stop first makes sure that the broker has read the acknowledgements. They have no
// answer of their own, and a socket that closes with unread input can take them with it.
func (s *subscriber) stop(ctx context.Context) {
	s.cancel()
	<-s.done
	s.inbox.discard()
	c := s.current
	if s.persistent && c.lost() == nil {
		ctx, cancel := context.WithTimeout(ctx, min(answerTimeout, s.confirmTimeout()))
		defer cancel()
		select {
		case <-c.Unsubscribe(barrierFilter).Done():
		case <-c.alive.Done():
		case <-ctx.Done():
		}
	}
	c.close()
}
