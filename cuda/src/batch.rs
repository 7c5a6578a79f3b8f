//! Joins the requests of many threads into one launch.
//!
//! No thread waits for company. One that finds no launch under way starts one, and the requests that
//! arrive meanwhile go together in the next.

use std::collections::VecDeque;
use std::sync::mpsc::{Sender, TryRecvError, channel};

use parking_lot::{Condvar, Mutex};

/// The most requests in a launch.
pub const MAX_BATCH: usize = 64;

#[derive(Debug)]
pub struct Batcher<Q, A> {
    state: Mutex<State<Q, A>>,
    landed: Condvar,
}

#[derive(Debug)]
struct State<Q, A> {
    waiting: VecDeque<(Q, Sender<A>)>,
    is_busy: bool,
}

/// Ends a launch when dropped, so that a panic leaves no thread waiting.
struct Turn<'a, Q, A>(&'a Batcher<Q, A>);

impl<Q, A> Batcher<Q, A> {
    pub fn new() -> Self {
        let state = Mutex::new(State { waiting: VecDeque::new(), is_busy: false });
        Self { state, landed: Condvar::new() }
    }

    /// The answer to `request`, from this thread's `launch` or another's. None if that fails.
    pub fn answer(&self, request: Q, launch: impl Fn(&[Q]) -> Option<Vec<A>>) -> Option<A> {
        let (sender, receiver) = channel();
        let mut state = self.state.lock();
        state.waiting.push_back((request, sender));
        loop {
            match receiver.try_recv() {
                Ok(answer) => return Some(answer),
                Err(TryRecvError::Disconnected) => return None,
                Err(TryRecvError::Empty) if state.is_busy => self.landed.wait(&mut state),
                Err(TryRecvError::Empty) => {
                    state.is_busy = true;
                    let (turn, count) = (Turn(self), state.waiting.len().min(MAX_BATCH));
                    let (requests, senders): (Vec<_>, Vec<_>) =
                        state.waiting.drain(..count).unzip();
                    drop(state);
                    let answers = launch(&requests).unwrap_or_default();
                    senders.into_iter().zip(answers).for_each(|(to, answer)| drop(to.send(answer)));
                    drop(turn);
                    state = self.state.lock();
                }
            }
        }
    }
}

impl<Q, A> Drop for Turn<'_, Q, A> {
    fn drop(&mut self) {
        self.0.state.lock().is_busy = false;
        self.0.landed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_that_arrive_during_a_launch_share_the_next_whatever_became_of_it() {
        for ending in ["answers", "fails", "panics"] {
            let (batcher, sizes) = (Batcher::new(), Mutex::new(Vec::new()));
            let launch = |requests: &[usize]| {
                sizes.lock().push(requests.len());
                while requests == [0] && batcher.state.lock().waiting.len() < MAX_BATCH + 3 {
                    std::thread::yield_now();
                }
                assert!(requests != [0] || ending != "panics");
                let answers = requests.iter().map(|request| 2 * request).collect();
                (requests != [0] || ending != "fails").then_some(answers)
            };
            std::thread::scope(|scope| {
                let batcher = &batcher;
                let ask = |request| scope.spawn(move || batcher.answer(request, launch));
                let first = ask(0);
                while sizes.lock().is_empty() {
                    std::thread::yield_now();
                }
                for (request, other) in (1..).zip(Vec::from_iter((1..=MAX_BATCH + 3).map(ask))) {
                    assert_eq!(other.join().unwrap(), Some(2 * request));
                }
                assert_eq!(first.join().ok().flatten(), (ending == "answers").then_some(0));
            });
            assert_eq!(sizes.into_inner(), [1, MAX_BATCH, 3]);
        }
    }
}
