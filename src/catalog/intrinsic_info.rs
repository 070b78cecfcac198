//! What the row of an intrinsic says about it.

use super::rows::EvalHandler;
use super::{Constant, Effects, Example, Intrinsic, OperandKind, Relation, TrapKind, Type};

/// The type of a parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeSpec {
    /// This type.
    Fixed(Type),
    /// The type of the variable or table that the instruction names, or else of its first operand.
    Any,
}

impl TypeSpec {
    /// The type, given what `any` stands for.
    #[inline]
    pub fn or(self, any: Type) -> Type {
        match self {
            TypeSpec::Fixed(ty) => ty,
            TypeSpec::Any => any,
        }
    }
}

/// What passes and backends may know about an intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Nothing beyond its descriptor.
    None,
    /// Reads the variable that its operand names.
    Get,
    /// Assigns to the variable that its operand names.
    Set,
    /// Assigns, and keeps the value.
    Tee,
    /// Reads memory at its first parameter.
    Load(Access),
    /// Writes its second parameter to memory at its first.
    Store(Access),
    /// Chooses its first or second parameter by its third.
    Select,
    /// Takes stack memory until the function returns.
    Allocate,
    /// Starts a list of the arguments that follow the function's named ones.
    VaStart,
    /// Gives a bool, and is cheap to repeat where that is used.
    Compare,
    /// Negates a bool.
    Not,
    /// The wrapping sum of two integers, or of an address and an offset.
    Add,
    /// The wrapping difference of two integers.
    Subtract,
    /// The wrapping product of two integers.
    Multiply,
    /// The bits set in both of two integers.
    And,
    /// The bits set in either.
    Or,
    /// The bits set in just one.
    Xor,
    /// Shifts an integer left, by a count modulo its width.
    ShiftLeft,
    /// The same to the right, filling with zeros.
    ShiftRight,
    /// The same, copying the sign.
    ShiftRightSigned,
    /// Widens an i32, copying the sign.
    ExtendSigned,
    /// Widens an i32 with zeros.
    ExtendUnsigned,
    /// The low half of an i64.
    Wrap,
    /// Copies as many bytes as its third parameter says, from its second to its first.
    Copy,
    /// Sets as many bytes as its third parameter says, at its first, to its second.
    Fill,
}

/// The bytes that a load or store touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// How many.
    pub bytes: u8,
    /// Whether a narrow load copies their sign.
    pub signed: bool,
    /// Whether they lie in the sandboxed memory, and not behind a raw pointer.
    pub sandboxed: bool,
}

/// A scalar intrinsic's twin on vectors. Each value has lanes of its own size, and a bool has ones or zeros in a lane
/// as large as the other values of its operation.
#[derive(Debug)]
#[non_exhaustive]
pub struct Lanewise {
    /// The result.
    pub value: Term,
    /// Sets the highest bit of each lane in which that result may be wrong, or the intrinsic would trap. Its lanes
    /// are the widest of the signature.
    pub except: Option<Term>,
}

/// A way to an intrinsic's result that holds for usual arguments, and needs no call.
#[derive(Debug)]
pub struct FastPath {
    pub(crate) steps: &'static [FastStep],
    pub(crate) result: Term,
}

#[derive(Debug)]
pub(crate) enum FastStep {
    /// Computes the next variable.
    Let(Term),
    /// Gives the path up unless this is true.
    If(Term),
}

/// An expression of a [`Lanewise`], or of a fast path.
#[derive(Debug)]
#[non_exhaustive]
pub enum Term {
    /// The parameter with this index. After those comes the twin's result, or the values that a path has computed.
    Variable(usize),
    /// A constant.
    Constant(Constant),
    /// An intrinsic with no effect, and its operands.
    Apply(Intrinsic, &'static [Term]),
}

/// What an intrinsic's row says about it. Only the table generators make one.
#[derive(Debug)]
#[non_exhaustive]
pub struct IntrinsicInfo {
    /// Its spelling.
    pub name: &'static str,
    /// What it pops, deepest first.
    pub params: &'static [TypeSpec],
    /// What it pushes, deepest first. Where there are several, none is `any`.
    pub results: &'static [TypeSpec],
    /// What is written after its name.
    pub operands: &'static [OperandKind],
    /// What it does besides computing its result.
    pub effects: Effects,
    /// The kinds that its Rust names with `trap!`, in alphabetical order.
    pub named_traps: &'static [TrapKind],
    /// What kind of operation it is.
    pub role: Role,
    /// For an assignment or store, the intrinsic that reads exactly the value back.
    pub read_back: Option<Intrinsic>,
    /// For a comparison, the one that is true exactly when this one is false, NaN included.
    pub opposite: Option<Intrinsic>,
    /// If it traps just where its exact signed result does not fit: the one that wraps there instead.
    pub unchecked: Option<Intrinsic>,
    /// For a shift, what shifts each lane of a vector by one i32.
    pub by_one_count: Option<Intrinsic>,
    /// For a comparison of two integers or addresses, or of one with 0.
    pub(crate) relation: Option<Relation>,
    /// What does the same to each lane of vectors.
    pub lanewise: Option<&'static Lanewise>,
    #[doc(hidden)]
    pub fast_paths: &'static [FastPath],
    /// The cargo feature that it needs, if this build lacks it.
    pub missing_feature: Option<&'static str>,
    /// If it gives a vector of floats in which backends may leave different NaNs: the type of a lane.
    pub nan_lanes: Option<Type>,
    /// Whether its two parameters may be exchanged.
    pub commutative: bool,
    /// Whether it needs `security trusted`.
    pub raw: bool,
    /// Whether the optimizer may evaluate it.
    pub trusted: bool,
    /// The backends that it is restricted to; empty for all.
    pub backends: &'static [&'static str],
    /// The C function that computes it in object files.
    pub c_symbol: Option<&'static str>,
    /// Computes it in place on an array of slots.
    #[doc(hidden)]
    pub eval: Option<EvalHandler>,
    /// Literal checks on its meaning.
    pub examples: &'static [Example],
}

impl IntrinsicInfo {
    /// The types of more than one slot that its signature names.
    pub(crate) fn wide_types(&self) -> impl Iterator<Item = Type> {
        self.params.iter().chain(self.results).map(|spec| spec.or(Type::Bool)).filter(|ty| ty.is_wide())
    }

    /// The slots that its parameters take, and its results, given what `any` stands for.
    #[inline]
    pub(crate) fn words(&self, any: Type) -> (usize, usize) {
        let words = |specs: &[TypeSpec]| specs.iter().map(|spec| spec.or(any).words()).sum();
        (words(self.params), words(self.results))
    }
}
