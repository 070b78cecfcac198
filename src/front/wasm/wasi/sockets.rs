//! The calls on sockets, of which a program has none.

use super::abi::Context;
use super::descriptors::Fd;
use super::errno::{Errno, Outcome};

fn refuse(cx: &Context, fd: Fd) -> Outcome {
    cx.world.descriptors.get(fd)?;
    Err(Errno::NotSocket.into())
}

pub fn sock_accept(cx: &mut Context, fd: Fd, _: u32, _: u32) -> Outcome {
    refuse(cx, fd)
}

pub fn sock_recv(cx: &mut Context, fd: Fd, _: u32, _: u32, _: u32, _: u32, _: u32) -> Outcome {
    refuse(cx, fd)
}

pub fn sock_send(cx: &mut Context, fd: Fd, _: u32, _: u32, _: u32, _: u32) -> Outcome {
    refuse(cx, fd)
}

pub fn sock_shutdown(cx: &mut Context, fd: Fd, _: u32) -> Outcome {
    refuse(cx, fd)
}
