//! An intrinsic, as checked. `intrinsic_rows` makes one of each member of a row.

use super::eval::Eval;
use super::examples::Example;
use super::operands::Operand;
use super::tree::Pattern;
use super::types::{Slot, Type};
use crate::error::{Checked, Location, lookup};

pub struct Intrinsic {
    pub name: String,
    pub doc: String,
    pub location: Location,
    pub signature: String,
    pub params: Vec<(String, Slot)>,
    pub results: Vec<Slot>,
    pub operands: Vec<Operand>,
    /// Absent where the backends implement its role.
    pub meaning: Option<Meaning>,
    pub role: Option<&'static str>,
    /// For loads and stores, the Rust type of the bytes in memory.
    pub stored: Option<&'static str>,
    pub read_back: Option<String>,
    pub opposite: Option<String>,
    pub mirror: Option<String>,
    pub unchecked: Option<String>,
    pub by_one_count: Option<String>,
    /// `lanewise` and `except` as written. They name other rows, so they are parsed once all are read, as are `fast`
    /// paths.
    pub written_twin: Option<(String, Option<String>)>,
    pub lanewise: Option<Lanewise>,
    pub written_paths: Vec<Vec<WrittenStep>>,
    pub fast_paths: Vec<FastPath>,
    pub feature: Option<String>,
    pub nan_lanes: Option<Type>,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    pub traps: bool,
    pub commutative: bool,
    pub raw: bool,
    pub trusted: bool,
    pub backends: Vec<&'static str>,
    pub c_symbol: Option<String>,
    pub examples: Vec<Example>,
}

/// A twin on vectors: expressions whose variables are the row's parameters, and then the twin's result.
pub struct Lanewise {
    pub value: Pattern,
    pub except: Option<Pattern>,
}

/// The text of one step of a fast path, and where it stands.
pub type WrittenStep = (String, Location);

/// A way to the result for usual arguments: expressions whose variables are the row's parameters,
/// and then the values that earlier steps have named.
pub struct FastPath {
    pub steps: Vec<Step>,
    pub result: Pattern,
}

pub enum Step {
    Let(Pattern),
    If(Pattern),
}

/// The Rust of a row.
pub struct Meaning {
    pub code: Eval,
    pub location: Location,
    /// Whether it runs only along with a program, whose context it sees. An `eval` may be computed at any time.
    pub is_run: bool,
}

pub fn find(name: &str, all: &[Intrinsic]) -> Checked<usize> {
    lookup("intrinsic", name, all.iter().map(|row| row.name.as_str()))
}

/// The keys by which two comparisons name each other.
pub const PARTNERS: [&str; 2] = ["opposite", "mirror"];

impl Intrinsic {
    /// Its `eval` or `run`.
    pub fn code(&self) -> Option<&Eval> {
        self.meaning.as_ref().map(|meaning| &meaning.code)
    }

    pub fn eval(&self) -> Option<&Eval> {
        self.code().filter(|_| !self.has_run())
    }

    pub fn has_run(&self) -> bool {
        self.meaning.as_ref().is_some_and(|meaning| meaning.is_run)
    }

    /// Each kind of trap that its Rust or an example names, and where.
    pub fn named_traps(&self) -> impl Iterator<Item = (&String, &Location)> {
        let raised = self.meaning.iter().flat_map(|it| it.code.traps.iter().map(|kind| (kind, &it.location)));
        raised.chain(self.examples.iter().filter_map(|it| Some((it.outcome.as_ref().err()?, &it.location))))
    }

    pub fn param_types(&self) -> impl DoubleEndedIterator<Item = Slot> {
        self.params.iter().map(|&(_, ty)| ty)
    }

    /// Whether it takes or gives a value of more than one slot.
    pub fn is_wide(&self) -> bool {
        self.slots().flatten().any(Type::is_wide)
    }

    /// The types of its parameters and results.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.param_types().chain(self.results.iter().copied())
    }

    /// Whether it reads or writes the region.
    pub fn touches(&self, region: &str) -> bool {
        self.reads.iter().chain(&self.writes).any(|it| it == region)
    }

    /// Whether it reads or writes any region.
    pub fn has_state(&self) -> bool {
        !self.reads.is_empty() || !self.writes.is_empty()
    }

    /// How many bytes a load or store touches.
    pub fn stored_bytes(&self) -> Option<u32> {
        self.stored.map(|stored| stored[1..].parse::<u32>().map_or(1, |bits| bits / 8))
    }

    /// Whether it makes one value of its arguments, with nothing written after its name.
    pub fn is_plain(&self) -> bool {
        self.results.len() == 1 && self.operands.is_empty()
    }

    /// The places of its immediates, which are its operands of the kind `number`.
    pub fn immediates(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.operands.len()).filter(|&place| self.operands[place].is_immediate())
    }

    /// What it names under one of the [`PARTNERS`].
    pub fn partner(&self, key: &str) -> Option<&String> {
        if key == "mirror" { self.mirror.as_ref() } else { self.opposite.as_ref() }
    }
}
