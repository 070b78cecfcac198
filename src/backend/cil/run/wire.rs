//! The messages between this process and a server. `tables/cil/remote.toml` is the other end.
//!
//! Numbers are little-endian. A value is its two words, or for a string its length, seven bits to a byte, and its UTF-8.
//!
//! | Message | Its parts |
//! |---|---|
//! | `Load` | the size of an assembly, and its bytes; it gets the next number |
//! | `Call` | the assembly's number, a *state*, the function's number, and the arguments |
//! | `Resume` | a state, the kind of a trap or -1, and with -1 the results |
//! | any report | the fuel, the bindings and the globals, and then what [`Report`] says |
//!
//! A state is the fuel, whether the call is interrupted, the bindings and the globals. While a server waits for `Resume`, it
//! takes other requests too, so a host function can run a program of its own.

use std::io::{self, Read};

use crate::catalog::Type;

/// What `Resume` has in place of the kind of a trap, if results follow.
pub const NO_TRAP: i32 = -1;

#[derive(Clone, Copy)]
pub enum Request {
    Load = 1,
    Call = 2,
    Resume = 3,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Report {
    /// The server has started. Nothing follows.
    Ready = 0,
    /// The results follow.
    Returned = 1,
    /// The kind and the offset follow.
    Trapped = 2,
    /// It waits for a new state.
    Polls = 3,
    /// The number of an import follows, as a value, and its arguments. It waits for the results.
    Calls = 4,
}

impl Report {
    pub fn numbered(number: i32) -> Option<Report> {
        let all = [Report::Ready, Report::Returned, Report::Trapped, Report::Polls, Report::Calls];
        all.into_iter().find(|&report| report as i32 == number)
    }
}

/// A value on its way.
#[derive(Clone, PartialEq)]
pub enum Sent {
    Bits(u128),
    Text(String),
}

#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    pub fn number(&mut self, number: i32) -> &mut Message {
        self.0.extend(number.to_le_bytes());
        self
    }

    pub fn word(&mut self, word: u64) -> &mut Message {
        self.0.extend(word.to_le_bytes());
        self
    }

    pub fn value(&mut self, value: &Sent) {
        match value {
            Sent::Bits(bits) => self.0.extend(bits.to_le_bytes()),
            Sent::Text(text) => {
                let mut length = text.len();
                while length >= 0x80 {
                    self.0.push(length as u8 | 0x80);
                    length >>= 7;
                }
                self.0.push(length as u8);
                self.0.extend(text.as_bytes());
            }
        }
    }
}

pub fn garbled() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its answer makes no sense")
}

pub trait Receive: Read + Sized {
    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes).map(|()| bytes)
    }

    fn number(&mut self) -> io::Result<i32> {
        self.array().map(i32::from_le_bytes)
    }

    fn value(&mut self, ty: Type) -> io::Result<Sent> {
        if ty != Type::Str {
            return self.array().map(u128::from_le_bytes).map(Sent::Bits);
        }
        let mut length = 0;
        for shift in (0..u32::BITS).step_by(7) {
            let [byte] = self.array()?;
            length |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        let mut text = String::new();
        let count = self.take(length).read_to_string(&mut text)?;
        if count as u64 == length { Ok(Sent::Text(text)) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn values(&mut self, types: &[Type]) -> io::Result<Vec<Sent>> {
        types.iter().map(|&ty| self.value(ty)).collect()
    }
}

impl<R: Read> Receive for R {}
