//! What the host offers a program: its inputs and functions, and the types that they have.

use std::fmt;
use std::sync::Arc;

use super::data::{ListType, Payload, RecordType};
use super::rows::type_named;
use crate::air::Signature;
use crate::catalog::{Intrinsic, Regions, Type, TypeSpec};
use crate::diag::{Code, Diagnostic};

/// The type of a Wist value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValueType {
    /// A bool, number, date or string.
    Plain(Type),
    /// An opaque object of the host type with this name. In AIR it is a `ref`.
    Object(Arc<str>),
    /// Named members. In AIR it is a `ref`, as the next two are.
    Record(RecordType),
    /// Elements of one type.
    List(ListType),
    /// A value that may be missing.
    Optional(Payload),
}

impl ValueType {
    /// The plain type that Wist calls `name`, such as `i32` or `int`.
    pub fn named(name: &str) -> Option<ValueType> {
        type_named(name).map(ValueType::Plain)
    }

    /// Its type in AIR.
    pub fn air(&self) -> Type {
        match self {
            ValueType::Plain(ty) => *ty,
            ValueType::Object(_) | ValueType::Record(_) | ValueType::List(_) => Type::Ref,
            ValueType::Optional(payload) => payload.carrier(),
        }
    }
}

impl From<Type> for ValueType {
    fn from(ty: Type) -> ValueType {
        ValueType::Plain(ty)
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ValueType::Plain(ty) => ty.fmt(f),
            ValueType::Object(name) => name.fmt(f),
            ValueType::Record(record) => record.fmt(f),
            ValueType::List(list) => write!(f, "[{}]", list.element().value_type()),
            ValueType::Optional(payload) => write!(f, "{}?", payload.ty()),
        }
    }
}

/// A value that the host supplies for each run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostInput {
    /// What programs call it.
    pub name: String,
    /// Its type.
    pub ty: ValueType,
    /// Whether programs may assign to it.
    pub mutable: bool,
    /// Whether it is a variable of an earlier entry that held only integers, and whose type was inferred from them.
    pub(super) was_integer: bool,
}

impl HostInput {
    /// A read-only input.
    pub fn new(name: impl Into<String>, ty: impl Into<ValueType>) -> HostInput {
        HostInput { name: name.into(), ty: ty.into(), mutable: false, was_integer: false }
    }

    /// The same, but programs may assign to it.
    pub fn mutable(self) -> HostInput {
        HostInput { mutable: true, ..self }
    }

    pub(super) fn check(&self) -> Result<(), Diagnostic> {
        let HostInput { name, ty, .. } = self;
        if is_foreign(ty.air()) {
            let message = format!("the input `{name}` is a {ty}, which Wist lacks");
            return Err(Diagnostic::new(Code::Unsupported, message));
        }
        Ok(())
    }
}

/// Whether Wist lacks the type. Of those that take several slots, it has only decimals.
pub(crate) fn is_foreign(ty: Type) -> bool {
    ty.is_wide() && ty != Type::Dec
}

/// How a program calls a host function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallStyle {
    /// `name(a, b)`.
    Function,
    /// `a.name(b)`, under the module HostInterop. Receivers of different types may share a name.
    Method,
    /// `Name(a, b)`, under the module HostInterop.
    Constructor,
}

/// The declaration of a host function. Its code is supplied when the program is instantiated.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostSignature {
    /// What programs call it.
    pub name: String,
    /// How they call it.
    pub style: CallStyle,
    /// What it takes; a method's receiver comes first.
    pub params: Vec<ValueType>,
    /// What it gives.
    pub result: Option<ValueType>,
    /// Whether its result depends on its arguments alone, and it changes nothing.
    pub pure: bool,
    /// What a call becomes, in place of a call to an import.
    pub(crate) intrinsic: Option<Intrinsic>,
}

impl HostSignature {
    /// A function that may have effects.
    pub fn new(
        name: impl Into<String>,
        params: impl Into<Vec<ValueType>>,
        result: Option<ValueType>,
    ) -> HostSignature {
        HostSignature {
            name: name.into(),
            style: CallStyle::Function,
            params: params.into(),
            result,
            pure: false,
            intrinsic: None,
        }
    }

    /// A function whose calls become this intrinsic. `None` if that takes an operand, gives several results, or
    /// has no fixed types.
    pub(crate) fn of_intrinsic(name: impl Into<String>, intrinsic: Intrinsic) -> Option<HostSignature> {
        let info = intrinsic.info();
        if !info.operands.is_empty() || info.results.len() > 1 {
            return None;
        }
        let fixed = |spec: &TypeSpec| if let TypeSpec::Fixed(ty) = *spec { Some(ty.into()) } else { None };
        let types = |specs: &[TypeSpec]| specs.iter().map(fixed).collect::<Option<Vec<_>>>();
        let signature = HostSignature::new(name, types(info.params)?, types(info.results)?.pop());
        let pure = info.effects.writes == Regions::NONE;
        Some(HostSignature { pure, intrinsic: Some(intrinsic), ..signature })
    }

    /// The same, called in another way.
    pub fn style(self, style: CallStyle) -> HostSignature {
        HostSignature { style, ..self }
    }

    /// The same, declared pure.
    pub fn pure(self) -> HostSignature {
        HostSignature { pure: true, ..self }
    }

    /// The name under which a module imports it: its own, or `Type.name` for a method.
    pub fn import_name(&self) -> String {
        self.receiver().map_or_else(|| self.name.clone(), |receiver| format!("{receiver}.{}", self.name))
    }

    /// Its signature in AIR.
    pub fn air(&self) -> Signature {
        let types = |list: &[ValueType]| list.iter().map(ValueType::air).collect::<Vec<_>>();
        Signature::new(types(&self.params), types(self.result.as_slice()))
    }

    pub(super) fn receiver(&self) -> Option<&ValueType> {
        self.params.first().filter(|_| self.style == CallStyle::Method)
    }
}
