//! The values that a script writes: arguments, and the patterns that results must match.

use wast::core::{AbstractHeapType, HeapType, NanPattern, V128Const, V128Pattern, WastArgCore, WastRetCore};
use wast::{WastArg, WastRet};

use crate::catalog::rows::lane_of;
use crate::catalog::{Constant, Type};
use crate::runtime::Value;

/// A canonical NaN has only its exponent and its quiet bit set, and perhaps its sign.
const CANONICAL_F32: u64 = 0x7fc0_0000;
const CANONICAL_F64: u64 = 0x7ff8_0000_0000_0000;

/// The script's `ref.extern N`. Zero is taken by null.
fn host_ref(number: u32) -> Value {
    Value::Ref(u64::from(number) + 1)
}

fn null(ty: &HeapType) -> Option<Value> {
    match ty {
        HeapType::Abstract { ty: AbstractHeapType::Func, .. } => Some(Value::Func(None)),
        HeapType::Abstract { ty: AbstractHeapType::Extern, .. } => Some(Value::Ref(0)),
        HeapType::Abstract { ty: AbstractHeapType::Exn, .. } => Some(Constant::zero(Type::Exn).into()),
        _ => None,
    }
}

fn vector(lanes: &V128Const) -> Value {
    Constant::wide(Type::V128, u128::from_le_bytes(lanes.to_le_bytes())).into()
}

pub(super) fn argument(written: &WastArg) -> Option<Value> {
    let WastArg::Core(written) = written else { return None };
    match written {
        WastArgCore::I32(value) => Some(Value::I32(*value)),
        WastArgCore::I64(value) => Some(Value::I64(*value)),
        WastArgCore::F32(value) => Some(f32::from_bits(value.bits).into()),
        WastArgCore::F64(value) => Some(f64::from_bits(value.bits).into()),
        WastArgCore::V128(lanes) => Some(vector(lanes)),
        WastArgCore::RefNull(ty) => null(ty),
        WastArgCore::RefExtern(number) => Some(host_ref(*number)),
        _ => None,
    }
}

pub(super) fn are_like(values: &[Value], patterns: &[WastRet]) -> bool {
    let fits =
        |(value, pattern): (_, &WastRet)| matches!(pattern, WastRet::Core(core) if is_like(value, core));
    values.len() == patterns.len() && values.iter().zip(patterns).all(fits)
}

fn is_float<T>(bits: u64, pattern: &NanPattern<T>, canonical: u64, bits_of: fn(&T) -> u64) -> bool {
    let sign = canonical.next_power_of_two();
    match pattern {
        NanPattern::CanonicalNan => bits & !sign == canonical,
        NanPattern::ArithmeticNan => bits & canonical == canonical,
        NanPattern::Value(wanted) => bits == bits_of(wanted),
    }
}

fn is_like(value: &Value, pattern: &WastRetCore) -> bool {
    match (value, pattern) {
        (Value::I32(value), WastRetCore::I32(wanted)) => value == wanted,
        (Value::I64(value), WastRetCore::I64(wanted)) => value == wanted,
        (Value::F32(value), WastRetCore::F32(wanted)) => {
            is_float(value.to_bits().into(), wanted, CANONICAL_F32, |it| it.bits.into())
        }
        (Value::F64(value), WastRetCore::F64(wanted)) => {
            is_float(value.to_bits(), wanted, CANONICAL_F64, |it| it.bits)
        }
        (Value::Other(bits), WastRetCore::V128(wanted)) if bits.ty() == Type::V128 => match *wanted {
            V128Pattern::I8x16(lanes) => *value == vector(&V128Const::I8x16(lanes)),
            V128Pattern::I16x8(lanes) => *value == vector(&V128Const::I16x8(lanes)),
            V128Pattern::I32x4(lanes) => *value == vector(&V128Const::I32x4(lanes)),
            V128Pattern::I64x2(lanes) => *value == vector(&V128Const::I64x2(lanes)),
            V128Pattern::F32x4(lanes) => (0..).zip(lanes).all(|(index, lane)| {
                is_like(&Value::F32(lane_of(bits.wide_bits(), index)), &WastRetCore::F32(lane))
            }),
            V128Pattern::F64x2(lanes) => (0..).zip(lanes).all(|(index, lane)| {
                is_like(&Value::F64(lane_of(bits.wide_bits(), index)), &WastRetCore::F64(lane))
            }),
        },
        (_, WastRetCore::RefNull(Some(ty))) => null(ty).as_ref() == Some(value),
        (Value::Other(bits), WastRetCore::RefNull(None)) => *bits == Constant::zero(Type::Exn),
        (_, WastRetCore::RefExtern(Some(number))) => *value == host_ref(*number),
        (Value::Func(None) | Value::Ref(0), WastRetCore::RefNull(None))
        | (Value::Ref(1..), WastRetCore::RefExtern(None))
        | (Value::Func(Some(_)), WastRetCore::RefFunc(None)) => true,
        _ => false,
    }
}

/// For a message.
pub(super) fn spelled(value: &Value) -> String {
    match value {
        Value::Ref(number @ 1..) => format!("ref.extern {}", number - 1),
        Value::Func(Some(_)) => value.to_string(),
        _ => value.plain().to_string(),
    }
}
