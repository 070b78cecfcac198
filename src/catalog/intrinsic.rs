//! Intrinsics: their ids, their descriptors, and the registry through which other crates add more.

use std::fmt;
use std::sync::{Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::rows::{EvalHandler, buffer, example};
use super::{
    Constant, Effects, Example, Keyword, Opcode, OperandKind, Orders, Regions, Relation, SsaOp, TrapKind,
    Type, slots,
};
use crate::base::{Lazy, without_fork};
use crate::diag::{Code, Diagnostic};

include!(concat!(env!("OUT_DIR"), "/intrinsics.rs"));

/// A function per `eval` row, and a module of the same name with its handler.
pub(crate) mod eval {
    // Rows are written for readers of the tables, and families share one wording among types.
    #![allow(clippy::all, unused_braces, unused_parens, unused_variables)]
    #[cfg(feature = "dates")]
    use crate::catalog::date;
    #[cfg(feature = "decimal")]
    use crate::catalog::decimal;
    use crate::catalog::rows::*;
    include!(concat!(env!("OUT_DIR"), "/eval.rs"));
}

/// An operation with a fixed signature. Built-in ones are constants of this type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Intrinsic(pub(crate) u16);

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

/// A scalar intrinsic's twin on vectors. Each value has lanes of its own size, and a bool has ones or zeros in a lane as
/// large as the other values of its operation.
#[derive(Debug)]
#[non_exhaustive]
pub struct Lanewise {
    /// The result.
    pub value: Term,
    /// Sets the highest bit of each lane in which that result may be wrong, or the intrinsic would trap. Its lanes are the
    /// widest of the signature.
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

/// An expression of a [`Lanewise`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Term {
    /// The parameter with this index, or after those, the result.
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

/// The bits of an intrinsic's arguments or results.
pub(crate) type Slots = SmallVec<[u64; 4]>;

/// Room for the immediates and parameters of an intrinsic in a rule's constant expression.
const MOST_KNOWN_SLOTS: usize = 4;

const MOST_EXTENSIONS: usize = 4096;
static EXTENSIONS: [OnceLock<&IntrinsicInfo>; MOST_EXTENSIONS] = [const { OnceLock::new() }; _];
static EXTENSION_COUNT: Mutex<usize> = Mutex::new(0);

impl Intrinsic {
    /// What instructions that are not intrinsics hold in its place.
    pub(crate) const NONE: Intrinsic = Intrinsic(u16::MAX);

    /// The intrinsics of Airloom's own tables.
    pub fn built_in() -> impl Iterator<Item = Intrinsic> + Clone {
        (0..BUILT_IN.len() as u16).map(Intrinsic)
    }

    /// The built-in intrinsics, then those that other crates have registered in this process.
    pub fn all() -> impl Iterator<Item = Intrinsic> + Clone {
        let registered = EXTENSIONS.iter().take_while(|entry| entry.get().is_some()).count();
        (0..(BUILT_IN.len() + registered) as u16).map(Intrinsic)
    }

    /// The load of a `ty` that touches memory so. The sign counts only where it widens.
    pub(crate) fn load(ty: Type, access: Access) -> Option<Intrinsic> {
        let widens = u32::from(access.bytes) < ty.bytes();
        Intrinsic::built_in().find(|it| {
            matches!(it.info().role, Role::Load(own) if own == Access { signed: if widens { access.signed } else { own.signed }, ..access })
                && it.info().results == [TypeSpec::Fixed(ty)]
        })
    }

    /// The store of a `ty` that touches memory so.
    pub(crate) fn store(ty: Type, access: Access) -> Option<Intrinsic> {
        Intrinsic::built_in().find(|it| {
            matches!(it.info().role, Role::Store(own) if own == Access { signed: own.signed, ..access })
                && it.info().params[1] == TypeSpec::Fixed(ty)
        })
    }

    /// The intrinsic of this name.
    pub fn named(name: &str) -> Option<Intrinsic> {
        static BY_NAME: Lazy<FxHashMap<&str, Intrinsic>> =
            Lazy::new(|| Intrinsic::built_in().map(|intrinsic| (intrinsic.name(), intrinsic)).collect());
        let extension = || Intrinsic::all().skip(BUILT_IN.len()).find(|intrinsic| intrinsic.name() == name);
        BY_NAME.get(name).copied().or_else(extension)
    }

    /// Gives the rows of another crate their ids: all of them or none, and the same ones every time.
    ///
    /// # Safety
    /// Each must describe its `eval` truthfully.
    #[doc(hidden)]
    pub unsafe fn register<const N: usize>(
        rows: &'static [IntrinsicInfo; N],
    ) -> Result<[Intrinsic; N], Diagnostic> {
        let is_reserved = |name: &&str| {
            Opcode::from_name(name).is_some()
                || Keyword::from_name(name).is_some()
                || SsaOp::from_name(name).is_some()
        };
        if let Some(name) = rows.iter().map(|row| row.name).find(is_reserved) {
            return Err(Diagnostic::new(
                Code::DuplicateName,
                format!("`{name}` has a meaning in AIR or SSA text"),
            ));
        }
        without_fork(|| Intrinsic::number(rows))
    }

    fn number<const N: usize>(rows: &'static [IntrinsicInfo; N]) -> Result<[Intrinsic; N], Diagnostic> {
        let mut count = EXTENSION_COUNT.lock().unwrap_or_else(PoisonError::into_inner);
        let ids = |first: usize| std::array::from_fn(|index| Intrinsic((first + index) as u16));
        match rows.iter().find_map(|row| Intrinsic::named(row.name)) {
            Some(known) if std::ptr::eq(known.info(), &rows[0]) => return Ok(ids(known.0.into())),
            Some(known) => {
                let message = format!("another table already has an intrinsic called `{}`", known.name());
                return Err(Diagnostic::new(Code::DuplicateName, message));
            }
            None if *count + N > MOST_EXTENSIONS => {
                let message = format!("other crates can register {MOST_EXTENSIONS} intrinsics in all");
                return Err(Diagnostic::new(Code::Limit, message));
            }
            None => {}
        }
        for (entry, row) in EXTENSIONS[*count..].iter().zip(rows) {
            _ = entry.set(row);
        }
        *count += N;
        Ok(ids(BUILT_IN.len() + *count - N))
    }

    /// Its descriptor.
    #[inline]
    pub fn info(self) -> &'static IntrinsicInfo {
        BUILT_IN.get(self.0 as usize).unwrap_or_else(|| self.extension_info())
    }

    #[cold]
    fn extension_info(self) -> &'static IntrinsicInfo {
        EXTENSIONS[self.0 as usize - BUILT_IN.len()].get().expect("an id is made only by registering it")
    }

    /// Its spelling.
    pub fn name(self) -> &'static str {
        self.info().name
    }

    /// As [`Intrinsic::evaluate_all`], for a row with one result and no immediates; `None` for any other.
    pub fn evaluate(self, arguments: &[Constant]) -> Option<Result<Constant, TrapKind>> {
        let [_] = self.info().results else { return None };
        Some(self.evaluate_all(&[], arguments)?.map(|results| results[0]))
    }

    /// Its results or trap for these immediates and arguments. `None` if they are not what it takes, if it takes a
    /// `str`, if it reaches through a pointer, or if its row has no `eval`.
    pub fn evaluate_all(
        self,
        immediates: &[u32],
        arguments: &[Constant],
    ) -> Option<Result<Vec<Constant>, TrapKind>> {
        let info = self.info();
        let types = arguments.iter().map(|argument| TypeSpec::Fixed(argument.ty));
        if !types.eq(info.params.iter().copied())
            || immediates.len() != info.operands.len()
            || info.effects.reads.with(info.effects.writes).overlaps(Regions::RAW)
        {
            return None;
        }
        let slots = Slots::from_iter(slots::pack(arguments.iter().copied()));
        let outcome = self.on_slots(pack(immediates.iter().map(|&it| it.into())), &slots)?;
        Some(outcome.map(|slots| self.constants(&slots).collect()))
    }

    /// Its results, from their bits.
    pub(crate) fn constants(self, slots: &[u64]) -> impl Iterator<Item = Constant> {
        slots::unpack(self.info().results.iter().map(|ty| ty.or(Type::Bool)), slots)
    }

    /// Evaluates it on constants, given as slots. `None` if it has no `eval` that may run now.
    pub(crate) fn fold(self, imm: u64, arguments: &[u64]) -> Option<Result<Slots, TrapKind>> {
        self.is_foldable().then(|| self.on_slots(imm, arguments))?
    }

    fn is_foldable(self) -> bool {
        let IntrinsicInfo { trusted, effects, .. } = *self.info();
        trusted && effects.reads.with(effects.writes) == Regions::NONE
    }

    pub(crate) fn on_slots(self, imm: u64, arguments: &[u64]) -> Option<Result<Slots, TrapKind>> {
        let info = self.info();
        let (param_words, result_words) = info.words(Type::Bool);
        let eval = info.eval.filter(|_| param_words == arguments.len())?;
        if info.params.contains(&TypeSpec::Fixed(Type::Str)) {
            return None;
        }
        let mut slots = Slots::from_slice(arguments);
        slots.resize(arguments.len().max(result_words), 0);
        // SAFETY: there are slots for the parameters and for the results, and only a `str` has invalid bit patterns. No
        // caller comes here with a row that follows a pointer.
        let status = unsafe { eval(slots.as_mut_ptr(), imm, std::ptr::null_mut()) };
        slots.truncate(result_words);
        Some(status.into_result().map(|()| slots))
    }

    /// As [`Intrinsic::fold`], for the constant expressions of rules, whose immediates come first. `None` in gives
    /// `None` out, as does a trap.
    pub(crate) fn fold_known<const N: usize>(self, inputs: [Option<u64>; N]) -> Option<u64> {
        let (info, mut slots) = (self.info(), [0; MOST_KNOWN_SLOTS]);
        for (slot, input) in slots[..N].iter_mut().zip(inputs) {
            *slot = input?;
        }
        let (immediates, arguments) = slots.split_at_mut(info.operands.len());
        let eval =
            info.eval.filter(|_| self.is_foldable() && !info.params.contains(&TypeSpec::Fixed(Type::Str)))?;
        // SAFETY: the build has checked that a rule gives it a word for each parameter, and there is room
        // for two results. A foldable row follows no pointer.
        let status =
            unsafe { eval(arguments.as_mut_ptr(), pack(immediates.iter().copied()), std::ptr::null_mut()) };
        status.into_result().ok().map(|()| arguments[0])
    }

    /// As [`Intrinsic::fold_known`], for an intrinsic that takes or gives a wide value.
    pub(crate) fn fold_wide(self, inputs: &[Option<u128>]) -> Option<u128> {
        let known = inputs.iter().copied().collect::<Option<SmallVec<[u128; 4]>>>()?;
        let (immediates, arguments) = known.split_at(self.info().operands.len());
        let typed = self.info().params.iter().zip(arguments);
        let arguments = slots::pack(typed.map(|(ty, &bits)| Constant::wide(ty.or(Type::Bool), bits)));
        let imm = pack(immediates.iter().map(|&immediate| immediate as u64));
        let results = self.fold(imm, &Slots::from_iter(arguments))?.ok()?;
        self.constants(&results).next().map(Constant::wide_bits)
    }
}

/// At most two immediates, as an instruction holds them.
pub(crate) fn pack(immediates: impl DoubleEndedIterator<Item = u64>) -> u64 {
    immediates.rfold(0, |packed, immediate| packed << 32 | immediate)
}

impl fmt::Debug for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Intrinsic::NONE { "none" } else { self.name() })
    }
}
