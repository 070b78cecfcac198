//! `poll_oneoff`: waiting for the first of several clocks and descriptors.

use std::time::{Duration, Instant};

use super::Wasi;
use super::abi::Context;
use super::clocks::Clock;
use super::descriptors::Fd;
use super::errno::{Errno, Outcome};
use super::memory::LONGEST_LIST;
use super::rights::Rights;
use super::wait::{Direction, Readiness, Request};

const SUBSCRIPTION_BYTES: usize = 48;
const EVENT_BYTES: u64 = 32;

struct Subscription {
    /// The program's own, which comes back in the event.
    user_data: u64,
    tag: u8,
    /// A subscription that is wrong gives an event with its error, at once.
    awaited: Result<Awaited, Errno>,
}

enum Awaited {
    Nothing,
    Delay(Duration),
    /// The request with this index.
    Request(usize),
}

pub fn poll_oneoff(cx: &mut Context, subscriptions: u32, events: u32, count: u32) -> Outcome<u32> {
    let list = cx.memory.buffer(subscriptions, SUBSCRIPTION_BYTES as u64 * u64::from(count))?;
    let events = cx.memory.buffer(events, EVENT_BYTES * u64::from(count))?;
    if count as usize > LONGEST_LIST {
        return Err(Errno::Invalid.into());
    }
    let mut requests = Vec::new();
    let subscriptions: Vec<Subscription> = (cx.memory[list].as_chunks().0.iter())
        .map(|bytes| Subscription::decode(bytes, cx.world, &mut requests))
        .collect::<Result<_, _>>()?;

    // With no subscription it would wait for ever.
    let limit = subscriptions.iter().map(Subscription::longest_wait).min().ok_or(Errno::Invalid)?;
    let start = Instant::now();
    cx.waiter.wait(&mut requests, limit)?;
    let waited = start.elapsed();

    let occurred = subscriptions.iter().filter_map(|subscription| subscription.event(&requests, waited));
    Ok(cx.memory.fill(events, occurred.flatten().flat_map(u64::to_le_bytes)) / EVENT_BYTES as u32)
}

impl Subscription {
    fn decode<'a>(
        bytes: &[u8; SUBSCRIPTION_BYTES],
        world: &'a Wasi,
        requests: &mut Vec<Request<'a>>,
    ) -> Result<Subscription, Errno> {
        let [user_data, tag, subject, timeout, _precision, flags] =
            std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]));
        // The casts drop padding, which may hold anything.
        let (tag, subject, is_absolute) = (tag as u8, subject as u32, flags & 1 != 0);
        let awaited = match tag {
            0 => await_clock(world, subject, Duration::from_nanos(timeout), is_absolute),
            1 => await_descriptor(world, Fd(subject), Direction::Read, requests),
            2 => await_descriptor(world, Fd(subject), Direction::Write, requests),
            _ => return Err(Errno::Invalid),
        };
        Ok(Subscription { user_data, tag, awaited })
    }

    fn longest_wait(&self) -> Duration {
        match self.awaited {
            Ok(Awaited::Nothing) | Err(_) => Duration::ZERO,
            Ok(Awaited::Delay(delay)) => delay,
            Ok(Awaited::Request(_)) => Duration::MAX,
        }
    }

    /// The words of its event, if that has occurred.
    fn event(&self, requests: &[Request], waited: Duration) -> Option<[u64; 4]> {
        let (error, readiness) = match self.awaited {
            Ok(Awaited::Delay(delay)) if delay > waited => return None,
            Ok(Awaited::Nothing | Awaited::Delay(_)) => (0, Readiness::default()),
            Ok(Awaited::Request(index)) => (0, requests[index].readiness?),
            Err(errno) => (errno as u64, Readiness::default()),
        };
        let error_and_tag = error | u64::from(self.tag) << 16;
        Some([self.user_data, error_and_tag, readiness.bytes, readiness.has_hung_up.into()])
    }
}

fn await_clock(world: &Wasi, id: u32, timeout: Duration, is_absolute: bool) -> Result<Awaited, Errno> {
    match Clock::with_id(id)? {
        // A program that waits spends no processor time.
        Clock::Processor(_) => Err(Errno::NotSupported),
        clock if is_absolute => Ok(Awaited::Delay(timeout.saturating_sub(clock.now(world)?))),
        _ => Ok(Awaited::Delay(timeout)),
    }
}

fn await_descriptor<'a>(
    world: &'a Wasi,
    fd: Fd,
    direction: Direction,
    requests: &mut Vec<Request<'a>>,
) -> Result<Awaited, Errno> {
    let descriptor = world.descriptors.get(fd)?;
    let access = if direction == Direction::Read { Rights::READ } else { Rights::WRITE };
    descriptor.rights.require(Rights::POLL | access)?;
    let Some(end) = descriptor.pollable() else { return Ok(Awaited::Nothing) };
    requests.push(Request { end, direction, readiness: None });
    Ok(Awaited::Request(requests.len() - 1))
}
