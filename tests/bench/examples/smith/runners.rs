//! An instance of Airloom and one of wasmi, behind the same interface.

use std::collections::HashMap;

use airloom::catalog::{Constant, TrapKind};
use airloom::front::wasm;
use airloom::runtime::{Item, Store};
use airloom::{Engine, Error, Value};
use airloom_bench::Result;
use fastrand::Rng;
use wasmi::{Nullable, TrapCode, Val};
use wasmparser::ValType;

use crate::Started;
use crate::generate::MEMORY;

/// A value that compares bit for bit. Of a reference, only whether it is null can be compared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plain {
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    V128(u128),
    NullFunc,
    NullExtern,
    Reference,
}

impl Plain {
    /// Favours edge cases, and numbers that are small enough to be addresses or indices.
    pub fn random(ty: ValType, random: &mut Rng) -> Plain {
        if ty == ValType::V128 {
            let lane = [ValType::I32, ValType::I64, ValType::F32, ValType::F64][random.usize(..4)];
            let add = |vector: u128, _| match Plain::random(lane, random) {
                Plain::I32(lane) => vector << 32 | u128::from(lane.cast_unsigned()),
                Plain::F32(lane) => vector << 32 | u128::from(lane),
                Plain::I64(lane) => vector << 64 | u128::from(lane.cast_unsigned()),
                Plain::F64(lane) => vector << 64 | u128::from(lane),
                _ => unreachable!("a lane is a number"),
            };
            return Plain::V128((0..4).fold(0, add));
        }
        let mut integer = |bits: u32| match random.u8(..5) {
            0 => random.i64(-2..8),
            1 => random.i64(0..1 << 16),
            2 => (1i64 << random.u32(..bits)).wrapping_add(random.i64(-1..2)),
            3 => (1i64 << (bits - 1)).wrapping_sub(random.i64(0..2)),
            _ => random.i64(..),
        };
        let (narrow, wide) = (integer(32) as i32, integer(64));
        let float = match random.u8(..4) {
            0 => [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN][random.usize(..5)],
            1 => wide as f64,
            2 => f64::from(narrow) / 4.0,
            _ => f64::from_bits(random.u64(..)),
        };
        match ty {
            ValType::I32 => Plain::I32(narrow),
            ValType::I64 => Plain::I64(wide),
            ValType::F32 => Plain::F32((float as f32).to_bits()),
            ValType::F64 => Plain::F64(float.to_bits()),
            ValType::FUNCREF => Plain::NullFunc,
            _ => Plain::NullExtern,
        }
    }
}

pub type Outcome = Result<Vec<Plain>, TrapKind>;

/// An instance, whose exports are reached by name.
pub trait Runner {
    fn call(&mut self, name: &str, arguments: &[Plain]) -> Result<Outcome>;
    fn global(&mut self, name: &str) -> Result<Plain>;
    fn memory(&mut self) -> &mut [u8];
}

pub struct Airloom(Store, HashMap<String, Item>);

impl Airloom {
    pub fn start(engine: &Engine, bytes: &[u8]) -> Started {
        let lowered = wasm::lower(bytes, &engine.options().limits, 1).map_err(Error::from)?;
        let mut store = Store::new();
        let instance = store.instantiate(&engine.compile(lowered.module)?, |_, _| None)?;
        let started = Airloom::trapped(store.run(instance, &mut []))?;
        let exports = lowered.exports.into_iter();
        let exports = exports.filter_map(|it| Some((it.name, it.entity.item(&store, instance)?))).collect();
        Ok(started.map(|_| Box::new(Airloom(store, exports)) as _))
    }

    fn trapped<T>(outcome: Result<T, Error>) -> Result<Result<T, TrapKind>> {
        match outcome {
            Err(Error::Trap(trap)) => Ok(Err(trap.kind())),
            other => Ok(Ok(other?)),
        }
    }

    fn plain(value: &Value) -> Plain {
        match *value {
            Value::I32(value) => Plain::I32(value),
            Value::I64(value) => Plain::I64(value),
            Value::F32(value) => Plain::F32(value.to_bits()),
            Value::F64(value) => Plain::F64(value.to_bits()),
            Value::Other(vector) => Plain::V128(vector.wide_bits()),
            Value::Func(None) => Plain::NullFunc,
            Value::Ref(0) => Plain::NullExtern,
            Value::Func(_) | Value::Ref(_) => Plain::Reference,
            _ => panic!("{value:?} is not a value of WebAssembly"),
        }
    }
}

impl Runner for Airloom {
    fn call(&mut self, name: &str, arguments: &[Plain]) -> Result<Outcome> {
        let Some(&Item::Func(function)) = self.1.get(name) else { return Err("no such function".into()) };
        let arguments = arguments.iter().map(|&argument| match argument {
            Plain::I32(value) => Value::I32(value),
            Plain::I64(value) => Value::I64(value),
            Plain::F32(bits) => Value::F32(f32::from_bits(bits)),
            Plain::F64(bits) => Value::F64(f64::from_bits(bits)),
            Plain::V128(bits) => Constant::from(bits).into(),
            Plain::NullFunc => Value::Func(None),
            Plain::NullExtern => Value::Ref(0),
            Plain::Reference => unreachable!("references in arguments are null"),
        });
        let results = self.0.call(function, &arguments.collect::<Vec<_>>());
        Airloom::trapped(results.map(|results| results.iter().map(Airloom::plain).collect()))
    }

    fn global(&mut self, name: &str) -> Result<Plain> {
        let Some(&Item::Global(global)) = self.1.get(name) else { return Err("no such global".into()) };
        Ok(Airloom::plain(&self.0.global(global)?))
    }

    fn memory(&mut self) -> &mut [u8] {
        let Item::Memory(memory) = self.1[MEMORY] else { panic!("the export is not a memory") };
        self.0.memory(memory).expect("it is this store's")
    }
}

pub struct Wasmi(wasmi::Store<()>, wasmi::Instance);

impl Wasmi {
    pub fn start(bytes: &[u8]) -> Started {
        let engine = wasmi::Engine::default();
        let (module, mut store) = (wasmi::Module::new(&engine, bytes)?, wasmi::Store::new(&engine, ()));
        let instance = Wasmi::trapped(wasmi::Instance::new(&mut store, &module, &[]))?;
        Ok(instance.map(|instance| Box::new(Wasmi(store, instance)) as _))
    }

    fn trapped<T>(outcome: Result<T, wasmi::Error>) -> Result<Result<T, TrapKind>> {
        use wasmi::errors::{ErrorKind::Instantiation, InstantiationError::ElementSegmentDoesNotFit};
        let Err(error) = &outcome else { return Ok(Ok(outcome?)) };
        Ok(Err(match error.as_trap_code() {
            Some(TrapCode::UnreachableCodeReached) => TrapKind::Unreachable,
            Some(TrapCode::MemoryOutOfBounds) => TrapKind::MemoryOutOfBounds,
            Some(TrapCode::TableOutOfBounds) => TrapKind::TableOutOfBounds,
            Some(TrapCode::IndirectCallToNull) => TrapKind::NullFunction,
            Some(TrapCode::IntegerDivisionByZero) => TrapKind::DivideByZero,
            Some(TrapCode::IntegerOverflow) => TrapKind::IntegerOverflow,
            Some(TrapCode::BadConversionToInteger) => TrapKind::InvalidConversion,
            Some(TrapCode::BadSignature) => TrapKind::SignatureMismatch,
            _ if matches!(error.kind(), Instantiation(ElementSegmentDoesNotFit { .. })) => {
                TrapKind::TableOutOfBounds
            }
            _ => return Err(error.to_string().into()),
        }))
    }

    fn plain(value: &Val) -> Plain {
        match value {
            Val::I32(value) => Plain::I32(*value),
            Val::I64(value) => Plain::I64(*value),
            Val::F32(value) => Plain::F32(value.to_bits()),
            Val::F64(value) => Plain::F64(value.to_bits()),
            Val::FuncRef(Nullable::Null) => Plain::NullFunc,
            Val::ExternRef(Nullable::Null) => Plain::NullExtern,
            Val::FuncRef(_) | Val::ExternRef(_) => Plain::Reference,
            Val::V128(vector) => Plain::V128(vector.as_u128()),
        }
    }
}

impl Runner for Wasmi {
    fn call(&mut self, name: &str, arguments: &[Plain]) -> Result<Outcome> {
        let function = self.1.get_func(&self.0, name).ok_or("no such function")?;
        let arguments = arguments.iter().map(|&argument| match argument {
            Plain::I32(value) => Val::I32(value),
            Plain::I64(value) => Val::I64(value),
            Plain::F32(bits) => Val::F32(wasmi::F32::from_bits(bits)),
            Plain::F64(bits) => Val::F64(wasmi::F64::from_bits(bits)),
            Plain::V128(bits) => Val::V128(bits.into()),
            Plain::NullFunc => Val::FuncRef(Nullable::Null),
            Plain::NullExtern => Val::ExternRef(Nullable::Null),
            Plain::Reference => unreachable!("references in arguments are null"),
        });
        let mut results = vec![Val::I32(0); function.ty(&self.0).results().len()];
        let outcome = function.call(&mut self.0, &arguments.collect::<Vec<_>>(), &mut results);
        Wasmi::trapped(outcome.map(|()| results.iter().map(Wasmi::plain).collect()))
    }

    fn global(&mut self, name: &str) -> Result<Plain> {
        Ok(Wasmi::plain(&self.1.get_global(&self.0, name).ok_or("no such global")?.get(&self.0)))
    }

    fn memory(&mut self) -> &mut [u8] {
        self.1.get_memory(&self.0, MEMORY).expect("every case exports it").data_mut(&mut self.0)
    }
}
