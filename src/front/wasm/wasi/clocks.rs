//! The four clocks.

use std::time::{Duration, SystemTime};

use super::abi::{Arguments, Context, Parameter};
use super::errno::{Errno, Outcome};
use super::{Wasi, os};

#[derive(Clone, Copy)]
pub enum Clock {
    Real,
    Monotonic,
    Processor(Spender),
}

/// Whose processor time a clock counts.
#[derive(Clone, Copy)]
pub enum Spender {
    Process,
    Thread,
}

impl Clock {
    pub fn with_id(id: u32) -> Result<Clock, Errno> {
        match id {
            0 => Ok(Clock::Real),
            1 => Ok(Clock::Monotonic),
            2 => Ok(Clock::Processor(Spender::Process)),
            3 => Ok(Clock::Processor(Spender::Thread)),
            _ => Err(Errno::Invalid),
        }
    }

    pub fn now(self, world: &Wasi) -> Result<Duration, Errno> {
        match self {
            Clock::Real => SystemTime::UNIX_EPOCH.elapsed().map_err(|_| Errno::Overflow),
            Clock::Monotonic => Ok(world.started.elapsed()),
            // The specification's answer for a clock that the host lacks.
            Clock::Processor(spender) => os::processor_time(spender).ok_or(Errno::Invalid),
        }
    }
}

impl Parameter for Clock {
    fn decode(arguments: &mut Arguments) -> Result<Clock, Errno> {
        Clock::with_id(u32::decode(arguments)?)
    }
}

/// A timestamp, which ends in the year 2554.
pub fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Every clock that the host has claims a resolution of one nanosecond.
pub fn clock_res_get(cx: &mut Context, clock: Clock) -> Outcome<u64> {
    Ok(clock.now(cx.world).map(|_| 1)?)
}

pub fn clock_time_get(cx: &mut Context, clock: Clock, _precision: u64) -> Outcome<u64> {
    Ok(nanoseconds(clock.now(cx.world)?))
}
