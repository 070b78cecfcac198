//! Values as the host sees them.

use std::fmt;
use std::sync::Arc;

use super::{Func, Object};
#[cfg(feature = "dates")]
use crate::catalog::date;
#[cfg(feature = "decimal")]
use crate::catalog::decimal;
use crate::catalog::{Constant, Type};

/// An argument, binding or result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A `bool`.
    Bool(bool),
    /// An `i32`.
    I32(i32),
    /// An `i64`.
    I64(i64),
    /// An `f32`.
    F32(f32),
    /// An `f64`.
    F64(f64),
    /// A `ptr`.
    Ptr(usize),
    /// A `ref`: a number that means something to the host alone, or 0 for null.
    Ref(u64),
    /// A `str`.
    Str(Arc<str>),
    /// A `func`, or null.
    Func(Option<Func>),
    /// An object of the host, for a [`Script`](crate::engine::Script). The program sees a `ref`.
    Object(Object),
    /// A `dec`.
    #[cfg(feature = "decimal")]
    Decimal(decimal::Decimal),
    /// A `date`.
    #[cfg(feature = "dates")]
    Date(date::Date),
    /// A value of any other type, such as `v128`.
    Other(Constant),
}

macro_rules! conversions {
    ($($rust:ty => $variant:ident),*) => {$(
        impl From<$rust> for Value {
            fn from(value: $rust) -> Value {
                Value::$variant(value.into())
            }
        }
    )*};
}
conversions!(bool => Bool, i32 => I32, i64 => I64, f32 => F32, f64 => F64, &str => Str, String => Str, Func => Func, Object => Object);
#[cfg(feature = "decimal")]
conversions!(decimal::Decimal => Decimal);
#[cfg(feature = "dates")]
conversions!(date::Date => Date);

impl From<Constant> for Value {
    fn from(constant: Constant) -> Value {
        let bits = constant.wide_bits() as u64;
        match constant.ty {
            Type::Bool => Value::Bool(bits != 0),
            Type::I32 => Value::I32(bits as i32),
            Type::I64 => Value::I64(bits as i64),
            Type::F32 => Value::F32(f32::from_bits(bits as u32)),
            Type::F64 => Value::F64(f64::from_bits(bits)),
            Type::Ptr => Value::Ptr(bits as usize),
            Type::Ref => Value::Ref(bits),
            Type::Str => Value::Str(Arc::default()),
            Type::Func => Value::Func(None),
            #[cfg(feature = "decimal")]
            Type::Dec if Constant::from_bits(Type::Dec, constant.wide_bits()).is_some() => {
                Value::Decimal(decimal::of(constant.wide_bits()))
            }
            #[cfg(feature = "dates")]
            Type::Date => date::for_host(bits as i32).map_or(Value::Other(constant), Value::Date),
            _ => Value::Other(constant),
        }
    }
}

impl Value {
    /// Its type.
    pub fn ty(&self) -> Type {
        self.plain().ty
    }

    /// Its type and bits, where a `str`, `func` or object counts as null.
    pub(crate) fn plain(&self) -> Constant {
        match *self {
            Value::Bool(value) => value.into(),
            Value::I32(value) => value.into(),
            Value::I64(value) => value.into(),
            Value::F32(value) => value.into(),
            Value::F64(value) => value.into(),
            Value::Ptr(address) => Constant::new(Type::Ptr, address as u64),
            Value::Ref(bits) => Constant::new(Type::Ref, bits),
            Value::Str(_) => Constant::zero(Type::Str),
            Value::Func(_) => Constant::zero(Type::Func),
            Value::Object(_) => Constant::zero(Type::Ref),
            #[cfg(feature = "decimal")]
            Value::Decimal(value) => Constant::wide(Type::Dec, decimal::bits(value)),
            #[cfg(feature = "dates")]
            Value::Date(value) => Constant::new(Type::Date, u64::from(date::days(value) as u32)),
            Value::Other(constant) => constant,
        }
    }

    /// The constant that it equals, unless it is a string, an object, or a `func` or `ref` other than null.
    pub fn constant(&self) -> Option<Constant> {
        let is_handle =
            matches!(self, Value::Str(_) | Value::Object(_) | Value::Func(Some(_)) | Value::Ref(1..));
        (!is_handle).then(|| self.plain())
    }

    /// Whether two backends agree: the same bits, except that any NaN matches any other.
    pub fn agrees_with(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::F32(a), Value::F32(b)) => a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan(),
            (Value::F64(a), Value::F64(b)) => a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan(),
            _ => self == other && self.plain() == other.plain(),
        }
    }
}

/// As the command line prints results: `14`, `3.5`, `-0`, `inf`, `NaN`, `true`, `null`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::Bool(value) => value.fmt(f),
            Value::I32(value) => value.fmt(f),
            Value::I64(value) => value.fmt(f),
            Value::F32(value) => value.fmt(f),
            Value::F64(value) => value.fmt(f),
            Value::Str(text) => text.fmt(f),
            Value::Ptr(0) | Value::Ref(0) | Value::Func(None) => f.write_str("null"),
            Value::Ptr(address) => write!(f, "{address:#x}"),
            Value::Ref(bits) => write!(f, "ref {bits}"),
            Value::Func(Some(_)) => f.write_str("func"),
            Value::Object(object) => write!(f, "{object:?}"),
            #[cfg(feature = "decimal")]
            Value::Decimal(_) => f.write_str(&self.plain().literal()),
            #[cfg(feature = "dates")]
            Value::Date(value) => value.fmt(f),
            Value::Other(constant) if constant.ty == Type::Exn && constant.bits() != 0 => f.write_str("exn"),
            Value::Other(constant) => f.write_str(&constant.literal()),
        }
    }
}
