//! Waiting for streams and for time to pass, with an eye on the interrupt.

use std::time::{Duration, Instant};

use super::errno::{Failure, Outcome};
use super::os::{self, Pollable};
use crate::runtime::Watch;

/// An interrupt is only a flag, which wakes nobody. It is looked at this often.
const INTERRUPT_PERIOD: Duration = Duration::from_millis(10);

/// Some hosts refuse a much longer timeout.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

/// A wish to read or write without blocking.
#[cfg_attr(not(unix), expect(dead_code))]
pub struct Request<'a> {
    pub end: &'a dyn Pollable,
    pub direction: Direction,
    /// `None` until it can be met.
    pub readiness: Option<Readiness>,
}

#[derive(Clone, Copy, Default)]
pub struct Readiness {
    /// How many wait to be read, where the host tells.
    pub bytes: u64,
    pub has_hung_up: bool,
}

/// Without a watch, nothing can interrupt the call.
#[derive(Clone, Copy)]
pub struct Waiter<'a>(Option<Watch<'a>>);

impl<'a> Waiter<'a> {
    pub fn new(watch: Option<Watch<'a>>) -> Waiter<'a> {
        Waiter(watch)
    }

    pub fn is_interruptible(self) -> bool {
        self.0.is_some()
    }

    /// Returns once a request can be met, or `limit` has passed. An interrupt gives a trap.
    pub fn wait(self, requests: &mut [Request], limit: Duration) -> Outcome {
        let period = if self.is_interruptible() { INTERRUPT_PERIOD } else { LONGEST_SLEEP };
        let start = Instant::now();
        loop {
            let timeout = limit.saturating_sub(start.elapsed()).min(period);
            match requests {
                [] => std::thread::sleep(timeout),
                _ => os::poll(requests, timeout)?,
            }
            if requests.iter().any(|request| request.readiness.is_some()) || start.elapsed() >= limit {
                return Ok(());
            }
            if let Some(watch) = self.0 {
                watch.check().map_err(|interrupted| Failure::Trap(interrupted.into()))?;
            }
        }
    }

    /// Whether one end becomes ready within `limit`.
    pub fn wait_for(self, end: &dyn Pollable, direction: Direction, limit: Duration) -> Outcome<bool> {
        let mut requests = [Request { end, direction, readiness: None }];
        self.wait(&mut requests, limit)?;
        Ok(requests[0].readiness.is_some())
    }
}
