//! Runs an assembly in a server, on behalf of an instance in this process.
//!
//! The instance keeps its variables. They travel to the server with each call, and back at its end and at each import.

mod server;
mod wire;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use self::server::{Kind, Server, Shared};
pub use self::server::{assembly as server_assembly, find_runtime};
pub use self::wire::Report;
use self::wire::{Message, NO_TRAP, Receive, Request, Sent, garbled};
use super::compile::{Hosted, Outside};
use crate::air::{Declarations, FunctionId};
use crate::catalog::{Constant, TrapKind, Type};
use crate::diag::Pos;
use crate::runtime::{Context, Datum, Environment, Executable, Value};

pub struct Remote {
    /// Tells it from every other in this process.
    id: u64,
    kind: Kind,
    assembly: Vec<u8>,
    hosted: Hosted,
    decls: Declarations,
    /// Those of the bindings, and then of the globals.
    variable_types: Vec<Type>,
}

impl Remote {
    pub fn new(runtime: PathBuf, assembly: Vec<u8>, hosted: Hosted, decls: &Declarations) -> Remote {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let variables = decls.bindings().map(|it| it.1).chain(decls.globals().map(|it| it.2.ty()));
        Remote {
            id: COUNT.fetch_add(1, Ordering::Relaxed),
            kind: Kind { runtime, stack_bytes: hosted.stack_bytes },
            assembly,
            hosted,
            decls: decls.clone(),
            variable_types: variables.collect(),
        }
    }

    fn run<'call>(
        &self,
        environment: &mut Environment<'call>,
        function: FunctionId,
        arguments: &[Datum<'call>],
    ) -> Result<Vec<Datum<'call>>, TrapKind> {
        let outcome = Server::for_thread(&self.kind, self.id).and_then(|server| {
            let (funcs, variables) = Default::default();
            let mut call = Call { program: self, server: &server, environment, funcs, variables };
            call.run(function, arguments).map_err(|error| server.borrow_mut().end(error))
        });
        outcome.unwrap_or_else(|error| {
            Err(environment.fail(format!("{}: {error}", self.kind.runtime.display())))
        })
    }
}

// SAFETY: the assembly does what the verified code says, and the environment checks every value that comes back.
unsafe impl Executable for Remote {
    unsafe fn call(&self, cx: *mut Context, function: FunctionId, slots: &mut [u64]) -> Result<(), TrapKind> {
        // SAFETY: these are the arguments of this call.
        unsafe { Environment::enter(cx, function, slots, |it, arguments| self.run(it, function, &arguments)) }
    }

    fn code_bytes(&self) -> usize {
        self.assembly.len()
    }
}

struct Call<'a, 'call> {
    program: &'a Remote,
    server: &'a Shared,
    environment: &'a mut Environment<'call>,
    /// Each `func` that has been sent, by its number. One that is not the program's own gets a number after those.
    funcs: FxHashMap<i32, Datum<'call>>,
    /// As they were last sent.
    variables: Vec<Sent>,
}

/// The environment refuses only what does not fit the program.
fn misfit(_: TrapKind) -> io::Error {
    garbled()
}

impl<'call> Call<'_, 'call> {
    /// The outer error is a failure of the server, and the inner one a trap.
    fn run(
        &mut self,
        function: FunctionId,
        arguments: &[Datum<'call>],
    ) -> io::Result<Result<Vec<Datum<'call>>, TrapKind>> {
        let (program, mut message) = (self.program, Message::default());
        let number = self.server.borrow_mut().load(program.id, &program.assembly)?;
        self.add_state(message.number(Request::Call as i32).number(number))?;
        self.add_values(message.number(program.hosted.numbers[usize::from(function)]), arguments);
        loop {
            self.server.borrow_mut().send(&message)?;
            let report = self.server.borrow_mut().report()?;
            self.receive_state()?;
            let outcome = match report {
                Report::Ready => return Err(garbled()),
                Report::Returned => {
                    return self.receive(program.decls.signature_of(function).results()).map(Ok);
                }
                Report::Trapped => return self.receive_trap().map(Err),
                Report::Polls => Ok(Vec::new()),
                Report::Calls => self.call_outside()?,
            };
            message = Message::default();
            self.add_state(message.number(Request::Resume as i32))?;
            match outcome {
                Ok(results) => self.add_values(message.number(NO_TRAP), &results),
                Err(kind) => _ = message.number(kind as i32),
            }
        }
    }

    fn call_outside(&mut self) -> io::Result<Result<Vec<Datum<'call>>, TrapKind>> {
        let number = u128::from_le_bytes(self.server.borrow_mut().reports.array()?);
        let (signature, outside) = self.program.hosted.outside.get(number as usize).ok_or_else(garbled)?;
        let arguments = self.receive(signature.params())?;
        Ok(match outside {
            Outside::Import(function) => self.environment.call(*function, &arguments),
            Outside::Indirect(inst) => self.environment.apply(inst, &arguments),
        })
    }

    fn receive_trap(&mut self) -> io::Result<TrapKind> {
        let reports = &mut self.server.borrow_mut().reports;
        let kind = *TrapKind::ALL.get(reports.number()? as usize).ok_or_else(garbled)?;
        // The offset -1 becomes `Pos::NONE`.
        Ok(self.environment.trap(kind, Pos::new(reports.number()?.cast_unsigned())))
    }

    fn add_state(&mut self, message: &mut Message) -> io::Result<()> {
        message.word(self.environment.fuel()).word(self.environment.check_interrupt().is_err().into());
        let mut data = self.environment.bindings();
        for (global, ..) in self.program.decls.globals() {
            data.push(self.environment.global(global).map_err(misfit)?);
        }
        self.variables = data.into_iter().map(|datum| self.sent(datum)).collect();
        for value in &self.variables {
            message.value(value);
        }
        Ok(())
    }

    fn receive_state(&mut self) -> io::Result<()> {
        let Remote { decls, variable_types, .. } = self.program;
        let fuel = u64::from_le_bytes(self.server.borrow_mut().reports.array()?);
        let spent = self.environment.fuel().checked_sub(fuel).ok_or_else(garbled)?;
        self.environment.spend_fuel(spent).map_err(misfit)?;
        let values = self.server.borrow_mut().reports.values(variable_types)?;
        let mut changes = Vec::new();
        for (place, value) in values.into_iter().enumerate() {
            let is_changed = value != self.variables[place];
            changes.push(is_changed.then(|| self.datum(variable_types[place], value)).transpose()?);
        }
        let (of_bindings, of_globals) = changes.split_at(decls.bindings().len());
        for (binding, change) in decls.binding_ids().zip(of_bindings) {
            if let Some(datum) = *change {
                self.environment.set_binding(binding, datum).map_err(misfit)?;
            }
        }
        for ((global, ..), change) in decls.globals().zip(of_globals) {
            if let Some(datum) = *change {
                self.environment.set_global(global, datum).map_err(misfit)?;
            }
        }
        Ok(())
    }

    fn add_values(&mut self, message: &mut Message, data: &[Datum<'call>]) {
        for &datum in data {
            message.value(&self.sent(datum));
        }
    }

    fn receive(&mut self, types: &[Type]) -> io::Result<Vec<Datum<'call>>> {
        let values = self.server.borrow_mut().reports.values(types)?;
        types.iter().zip(values).map(|(&ty, value)| self.datum(ty, value)).collect()
    }

    fn sent(&mut self, datum: Datum<'call>) -> Sent {
        match (self.environment.value(datum), datum.constant()) {
            (Value::Str(text), _) => Sent::Text(text.to_string()),
            (Value::Ref(bits), _) => Sent::Bits(bits.into()),
            (_, Some(constant)) => Sent::Bits(constant.wide_bits()),
            (_, None) => {
                let numbers = &self.program.hosted.numbers;
                let own = self.environment.own_function(datum).map(|function| numbers[usize::from(function)]);
                let known = own.or_else(|| self.funcs.iter().find(|it| *it.1 == datum).map(|it| *it.0));
                let number = known.unwrap_or((numbers.len() + self.funcs.len() + 1) as i32);
                self.funcs.insert(number, datum);
                Sent::Bits(number as u128)
            }
        }
    }

    fn datum(&mut self, ty: Type, value: Sent) -> io::Result<Datum<'call>> {
        match (ty, value) {
            (_, Sent::Text(text)) => self.environment.datum(&text.into()).map_err(misfit),
            (Type::Ref, Sent::Bits(bits)) => self.environment.datum(&Value::Ref(bits as u64)).map_err(misfit),
            (Type::Func, Sent::Bits(number @ 1..)) => match self.funcs.get(&(number as i32)) {
                Some(&known) => Ok(known),
                None => {
                    let reference =
                        self.program.hosted.references.get(&(number as i32)).ok_or_else(garbled)?;
                    self.environment.apply(reference, &[]).map_err(misfit)?.pop().ok_or_else(garbled)
                }
            },
            (_, Sent::Bits(bits)) => Constant::from_bits(ty, bits).map(Datum::from).ok_or_else(garbled),
        }
    }
}
