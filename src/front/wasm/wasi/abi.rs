//! How a Rust function becomes a call: its parameters are decoded from words, and its result is stored in memory.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use super::Wasi;
use super::errno::{Errno, Failure, Outcome};
use super::memory::{Buffer, Buffers, LONGEST_LIST, Memory};
use super::wait::Waiter;
use crate::air::Signature;
use crate::base::lock;
use crate::catalog::Type::{self, I32, I64};
use crate::runtime::{ImportFn, Value};

/// What a call works on.
pub struct Context<'a> {
    pub world: &'a mut Wasi,
    pub memory: Memory<'a>,
    pub waiter: Waiter<'a>,
}

/// The arguments of a call that are yet to be decoded.
pub struct Arguments<'a> {
    values: std::slice::Iter<'a, Value>,
    pub memory: &'a Memory<'a>,
}

impl Arguments<'_> {
    /// The next one, zero-extended.
    pub fn word(&mut self) -> u64 {
        self.values.next().expect("the signature has each parameter's types").plain().bits()
    }
}

pub trait Parameter: Sized {
    /// What the program passes for one.
    const TYPES: &[Type] = &[I32];

    fn decode(arguments: &mut Arguments) -> Result<Self, Errno>;
}

impl Parameter for u32 {
    fn decode(arguments: &mut Arguments) -> Result<u32, Errno> {
        Ok(arguments.word() as u32)
    }
}

impl Parameter for u64 {
    const TYPES: &[Type] = &[I64];

    fn decode(arguments: &mut Arguments) -> Result<u64, Errno> {
        Ok(arguments.word())
    }
}

impl Parameter for Buffer {
    const TYPES: &[Type] = &[I32, I32];

    fn decode(arguments: &mut Arguments) -> Result<Buffer, Errno> {
        arguments.memory.buffer(arguments.word(), arguments.word())
    }
}

impl Parameter for Buffers {
    const TYPES: &[Type] = &[I32, I32];

    fn decode(arguments: &mut Arguments) -> Result<Buffers, Errno> {
        let memory = arguments.memory;
        // Each entry of the list is an address and a length.
        let list = memory.buffer(arguments.word(), size_of::<[u32; 2]>() as u64 * arguments.word())?;
        let (mut buffers, mut total) = (SmallVec::new(), 0u32);
        for pair in memory[list].as_chunks().0.as_chunks().0 {
            let [address, len] = pair.map(u32::from_le_bytes);
            let buffer = memory.buffer(address, len.into())?;
            total = total.checked_add(len).ok_or(Errno::Invalid)?;
            // Further buffers are left out. The call then gives a short count, and the program makes another.
            if len > 0 && buffers.len() < LONGEST_LIST {
                buffers.push(buffer);
            }
        }
        Ok(Buffers(buffers))
    }
}

/// Declares a parameter that is a set of flags, and is invalid with any other bit.
macro_rules! flags {
    ($(#[$doc:meta])* $visibility:vis struct $name:ident { $($flags:tt)* }) => {
        bitflags::bitflags! {
            $(#[$doc])*
            #[derive(Clone, Copy)]
            $visibility struct $name: u32 { $($flags)* }
        }

        impl $crate::front::wasm::wasi::abi::Parameter for $name {
            fn decode(arguments: &mut $crate::front::wasm::wasi::abi::Arguments) -> Result<$name, Errno> {
                $name::from_bits(arguments.word() as u32).ok_or(Errno::Invalid)
            }
        }
    };
}

pub(super) use flags;

/// What a call gives if it succeeds. After the parameters, the program passes an address for each of its parts.
pub trait Returned {
    /// The size of each part.
    const PARTS: &[u64];
    /// What the import itself returns: the error number.
    const RESULTS: &[Type] = &[I32];

    fn store(self, memory: &mut Memory, places: &[Buffer]);
}

impl Returned for () {
    const PARTS: &[u64] = &[];

    fn store(self, _: &mut Memory, _: &[Buffer]) {}
}

impl Returned for Infallible {
    const PARTS: &[u64] = &[];
    const RESULTS: &[Type] = &[];

    fn store(self, _: &mut Memory, _: &[Buffer]) {
        match self {}
    }
}

impl Returned for u32 {
    const PARTS: &[u64] = &[4];

    fn store(self, memory: &mut Memory, places: &[Buffer]) {
        memory[places[0]].copy_from_slice(&self.to_le_bytes());
    }
}

impl Returned for (u32, u32) {
    const PARTS: &[u64] = &[4, 4];

    fn store(self, memory: &mut Memory, places: &[Buffer]) {
        self.0.store(memory, places);
        self.1.store(memory, &places[1..]);
    }
}

impl Returned for u64 {
    const PARTS: &[u64] = &[8];

    fn store(self, memory: &mut Memory, places: &[Buffer]) {
        memory[places[0]].copy_from_slice(&self.to_le_bytes());
    }
}

/// A record of the specification, as the 64-bit words that it fills.
impl<const WORDS: usize> Returned for [u64; WORDS] {
    const PARTS: &[u64] = &[8 * WORDS as u64];

    fn store(self, memory: &mut Memory, places: &[Buffer]) {
        memory[places[0]].copy_from_slice(self.map(u64::to_le_bytes).as_flattened());
    }
}

/// A function whose parameters, after the context, are those of the tuple `P`.
pub trait Handler<P>: Send + Sync + 'static {
    fn signature() -> Signature;

    fn handle(&self, cx: &mut Context, values: &[Value]) -> Outcome;
}

/// Implements [`Handler`] for functions with these parameters, and with each shorter list.
macro_rules! handlers {
    (@one $($name:ident: $P:ident)*) => {
        impl<F, R: Returned, $($P: Parameter),*> Handler<($($P,)*)> for F
        where
            F: Fn(&mut Context, $($P),*) -> Outcome<R> + Send + Sync + 'static,
        {
            fn signature() -> Signature {
                let addresses = vec![I32; R::PARTS.len()];
                Signature::new([$($P::TYPES,)* &addresses[..]].concat(), R::RESULTS)
            }

            fn handle(&self, cx: &mut Context, values: &[Value]) -> Outcome {
                let mut arguments = Arguments { values: values.iter(), memory: &cx.memory };
                $(let $name = $P::decode(&mut arguments)?;)*
                let places = places(&mut arguments, R::PARTS)?;
                self(cx, $($name),*).map(|result| result.store(&mut cx.memory, &places))
            }
        }
    };
    () => { handlers!(@one); };
    ($first:ident: $First:ident $($name:ident: $P:ident)*) => {
        handlers!(@one $first: $First $($name: $P)*);
        handlers!($($name: $P)*);
    };
}

handlers!(p1: P1 p2: P2 p3: P3 p4: P4 p5: P5 p6: P6 p7: P7);

/// Where a result will go. That is checked first, since a call that has had its effect must not fail.
fn places(arguments: &mut Arguments, parts: &[u64]) -> Result<SmallVec<[Buffer; 2]>, Errno> {
    parts.iter().map(|&bytes| arguments.memory.buffer(arguments.word(), bytes)).collect()
}

type Body = dyn Fn(&mut Context, &[Value]) -> Outcome + Send + Sync;

pub struct Call {
    pub signature: Signature,
    pub body: Box<Body>,
}

impl Call {
    pub fn of<P, H: Handler<P>>(handler: H) -> Call {
        Call { signature: H::signature(), body: Box::new(move |cx, values| handler.handle(cx, values)) }
    }

    /// The import that makes this call in `world`.
    pub fn bind(self, world: Arc<Mutex<Wasi>>, is_interruptible: bool) -> ImportFn {
        ImportFn::new(self.signature, move |caller, arguments, results| {
            let world = &mut *lock(&world);
            let waiter = Waiter::new(is_interruptible.then_some(caller.watch));
            let mut cx = Context { world, memory: Memory::new(caller.memory()), waiter };
            match (self.body)(&mut cx, arguments) {
                Ok(()) => results.fill(Value::I32(0)),
                Err(Failure::Error(errno)) => results.fill(Value::I32(errno as i32)),
                Err(Failure::Trap(cause)) => return Err(cause),
            }
            Ok(())
        })
    }
}
