// Package resume knows where the read of a partition starts, how far it has got and where it
// ends, and decides whether the broker has skipped or lost messages. It has no lock, clock,
// goroutine or connection: the reader tells it what the broker has said, and when.
//
// A [Tracker] follows one partition's entries as they arrive, and [Progress] follows all
// partitions' messages as they are handed over. After a reconnect the read goes on from the
// tracker's [Place]; a checkpoint is made of the progress.
//
// # The rules
//
// A reader hands over every stored message, or reports a [Gap]. The broker does not help with
// that. Trims, expiry and administrators all move a reader's cursor, and it says nothing.
//
//  1. The reader's own place is the truth, and the broker's cursor only a means. Whenever the
//     cursor is in doubt, the reader subscribes anew behind the last entry that it has accepted.
//     That brings back all that is still stored.
//
//  2. An entry that directly follows the last one is accepted. A jump in position proves nothing,
//     since positions also jump over transaction markers, aborted messages and the ends of
//     ledgers. Unless the broker's index shows that no message is missing, the entry waits
//     while the reader asks for the cursor's mark-delete position. The reader never
//     acknowledges beyond what it has accepted, so a position beyond that was set by someone
//     else, and rule 1 applies. A silence is checked in the same way. See cursor.go.
//
//  3. A new subscription that starts later than it was asked to shows that the reader's ledger
//     has been trimmed. That is a gap, unless something shows that the ledger had nothing unread: the
//     reader's hold, or the last position of a broker that has no newer message.
//     The gap is certain if a message that is known to have existed is
//     gone. A start at the earliest message or at a time asks for no position, so a second cursor confirms it. See start.go.
//
//  4. Where the broker numbers its messages, the next entry's index turns a possible gap
//     into a certain one, or into none. See index.go.
//
//  5. A bounded read ends at its last entry, at a later one, or when the broker shows that the
//     last one will never come. Silence alone is never the end, nor is one claim that all is empty. See stop.go.
//
//  6. A checkpoint names the reader's hold only once every partition's place is known to have
//     been kept by it. A hold that is made after a trim must not seem to have prevented it.
//
// The tracker asks the broker nothing. Its only evidence is the entries, and [cluster.End]:
// the partition's last message, and the cursor's mark-delete position.
package resume
