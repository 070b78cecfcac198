//! What a program asks of its process: arguments, environment, random numbers, a pause and an end.

use std::convert::Infallible;

use super::Exit;
use super::abi::Context;
use super::errno::{Errno, Failure, Outcome};
use super::memory::{Buffer, Memory};

pub fn args_sizes_get(cx: &mut Context) -> Outcome<(u32, u32)> {
    sizes(&cx.world.arguments)
}

pub fn args_get(cx: &mut Context, pointers: u32, text: u32) -> Outcome {
    store(&cx.world.arguments, &mut cx.memory, pointers, text)
}

pub fn environ_sizes_get(cx: &mut Context) -> Outcome<(u32, u32)> {
    sizes(&cx.world.environment)
}

pub fn environ_get(cx: &mut Context, pointers: u32, text: u32) -> Outcome {
    store(&cx.world.environment, &mut cx.memory, pointers, text)
}

/// The number of strings, and their bytes with a NUL after each.
fn sizes(strings: &[Vec<u8>]) -> Outcome<(u32, u32)> {
    let bytes: usize = strings.iter().map(|string| string.len() + 1).sum();
    Ok((strings.len() as u32, u32::try_from(bytes).map_err(|_| Errno::Overflow)?))
}

fn store(strings: &[Vec<u8>], memory: &mut Memory, pointers: u32, text: u32) -> Outcome {
    let (count, bytes) = sizes(strings)?;
    let pointer_buffer = memory.buffer(pointers, 4 * u64::from(count))?;
    let text_buffer = memory.buffer(text, bytes.into())?;
    let addresses = strings.iter().scan(0, |offset, string| {
        let address = text + *offset;
        *offset += string.len() as u32 + 1;
        Some(address)
    });
    memory.fill(pointer_buffer, addresses.flat_map(u32::to_le_bytes));
    memory.fill(text_buffer, strings.iter().flat_map(|string| string.iter().copied().chain([0])));
    Ok(())
}

pub fn random_get(cx: &mut Context, buffer: Buffer) -> Outcome {
    Ok(getrandom::fill(&mut cx.memory[buffer]).map_err(|_| Errno::Io)?)
}

pub fn sched_yield(_: &mut Context) -> Outcome {
    std::thread::yield_now();
    Ok(())
}

pub fn proc_exit(_: &mut Context, status: u32) -> Outcome<Infallible> {
    Err(Failure::Trap(Exit(status.cast_signed()).into()))
}
