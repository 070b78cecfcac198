//! An instance of a program, with a host that supplies whatever it imports.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use airloom::Limits;
use airloom::air::{Signature, Size};
use airloom::catalog::{Constant, TrapKind, Type};
use airloom::diag::Span;
use airloom::runtime::{Error, Func, ImportFn, Instance, Item, Program, Store, Value};

use super::values::list;

/// How a call ended, and what it threw if it did. Outcomes are equal if backends that give them agree.
#[derive(Clone, Debug)]
pub struct Outcome(pub Result<Vec<Value>, TrapKind>, Option<String>);

impl Outcome {
    pub fn of(result: Result<Vec<Value>, Error>) -> Outcome {
        match result {
            Ok(values) => Outcome(Ok(values), None),
            Err(Error::Trap(trap)) => Outcome(Err(trap.kind()), None),
            Err(Error::Exception(exception)) => {
                Outcome(Err(TrapKind::UncaughtException), Some(exception.message()))
            }
            Err(refusal) => panic!("the call was refused: {refusal}"),
        }
    }
}

impl PartialEq for Outcome {
    fn eq(&self, other: &Outcome) -> bool {
        match (&self.0, &other.0) {
            (Ok(a), Ok(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.agrees_with(b)),
            (a, b) => a == b && self.1 == other.1,
        }
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.0 {
            Ok(values) if values.is_empty() => f.write_str("null"),
            Ok(values) => f.write_str(&list(values)),
            Err(_) if let Some(thrown) = &self.1 => write!(f, "throws {thrown}"),
            Err(kind) => write!(f, "trap {kind}"),
        }
    }
}

pub struct Session {
    pub store: Store,
    pub instance: Instance,
    pub program: Program,
    /// Where the latest call or run trapped, if it did and the trap has a position.
    pub trapped_at: Option<Span>,
    host_calls: Arc<AtomicU64>,
}

impl Session {
    /// Besides any function, the host has `host_memory`, `host_table`, `host_global`, an i64 of 7, and
    /// `host_vector`, a v128 with the lanes 9 and 8.
    pub fn new(program: Program) -> Result<Session, Error> {
        let (mut store, host_calls, decls) = (Store::new(), Arc::default(), program.declarations());
        let size = Size::new(1, Some(2));
        let instance = store.instantiate(&program, |store, name| match name {
            "host_memory" => store.add_memory(size, &Limits::default()).ok().map(Item::from),
            "host_table" => store.add_table(Type::Func, size, &Limits::default()).ok().map(Item::from),
            "host_global" => Some(store.add_global(7i64.into()).into()),
            "host_vector" => Some(store.add_global((8u128 << 64 | 9).into()).into()),
            _ => {
                let (function, ..) = decls.functions().find(|function| function.1 == name)?;
                let host = host_function(name, decls.signature_of(function), Arc::clone(&host_calls));
                Some(store.add_function(host).into())
            }
        })?;
        Ok(Session { store, instance, program, trapped_at: None, host_calls })
    }

    /// The functions of the program, in the order of their declarations.
    pub fn functions(&self) -> impl Iterator<Item = (&str, Func)> {
        let handle = |function| self.store.function_of(self.instance, function).unwrap();
        self.program.declarations().functions().map(move |(function, name, _)| (name, handle(function)))
    }

    pub fn call(&mut self, func: Func, arguments: &[Value]) -> Outcome {
        let result = self.store.call(func, arguments);
        self.note(result)
    }

    pub fn run(&mut self, bindings: &mut [Value]) -> Outcome {
        let result = self.store.run(self.instance, bindings);
        self.note(result.map(Vec::from_iter))
    }

    fn note(&mut self, result: Result<Vec<Value>, Error>) -> Outcome {
        self.trapped_at = if let Err(Error::Trap(trap)) = &result { trap.span() } else { None };
        Outcome::of(result)
    }

    /// The sandboxed memory; empty if there is none.
    pub fn memory(&mut self) -> &mut [u8] {
        match self.store.memory_of(self.instance) {
            Some(memory) => self.store.memory(memory).unwrap(),
            None => &mut [],
        }
    }

    /// A digest of the arguments of all host calls so far, in order.
    pub fn host_calls(&self) -> u64 {
        self.host_calls.load(Relaxed)
    }
}

/// `host_fail` fails, `host_panic` panics and `host_echo…` returns its last arguments. Any other function
/// returns a digest of all calls so far.
fn host_function(name: &str, signature: &Signature, calls: Arc<AtomicU64>) -> ImportFn {
    let name = name.to_owned();
    ImportFn::new(signature.clone(), move |_, arguments, results| {
        let mut hasher = DefaultHasher::new();
        // As text, all NaNs are alike.
        (calls.load(Relaxed), &name, list(arguments)).hash(&mut hasher);
        calls.store(hasher.finish(), Relaxed);
        match name.as_str() {
            "host_fail" => return Err("on purpose".into()),
            "host_panic" => std::panic::resume_unwind(Box::new("on purpose")),
            _ if name.starts_with("host_echo") => {
                results.clone_from_slice(&arguments[arguments.len() - results.len()..]);
            }
            _ => results.iter_mut().for_each(|result| {
                hasher.write_u8(0);
                *result = derived(result.ty(), hasher.finish());
            }),
        }
        Ok(())
    })
}

fn derived(ty: Type, bits: u64) -> Value {
    match ty {
        Type::Bool => Value::Bool(bits & 1 != 0),
        Type::I32 => Value::I32(bits as i32),
        Type::I64 => Value::I64(bits as i64),
        Type::F32 => Value::F32(f32::from(bits as i16) / 8.0),
        Type::F64 => Value::F64(f64::from(bits as i32) / 8.0),
        Type::Ptr => Value::Ptr(bits as usize),
        Type::Ref => Value::Ref(bits),
        Type::Str => (bits % 1000).to_string().into(),
        _ => {
            let spread =
                u128::from(bits).wrapping_mul(0x9e3779b97f4a7c15_f39cc0605cedc835) >> (128 - 8 * ty.bytes());
            Constant::from_bits(ty, spread).unwrap_or(Constant::zero(ty)).into()
        }
    }
}

impl From<Result<Vec<Value>, TrapKind>> for Outcome {
    fn from(result: Result<Vec<Value>, TrapKind>) -> Outcome {
        Outcome(result, None)
    }
}
