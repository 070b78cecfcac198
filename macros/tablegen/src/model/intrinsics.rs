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
    pub meaning: Meaning,
    pub role: Option<&'static str>,
    /// For loads and stores, the Rust type of the bytes in memory.
    pub stored: Option<&'static str>,
    pub read_back: Option<String>,
    pub opposite: Option<String>,
    pub mirror: Option<String>,
    pub unchecked: Option<String>,
    pub by_one_count: Option<String>,
    /// As written: `lanewise`, and `except`.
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

pub enum Meaning {
    Eval(Eval, Location),
    Run(Eval, Location),
    Role,
}

impl Meaning {
    pub fn expression(&self) -> Option<&Eval> {
        match self {
            Meaning::Eval(eval, _) | Meaning::Run(eval, _) => Some(eval),
            Meaning::Role => None,
        }
    }
}

pub fn find(name: &str, all: &[Intrinsic]) -> Checked<usize> {
    lookup("intrinsic", name, all.iter().map(|row| row.name.as_str()))
}

/// The keys by which two comparisons name each other.
pub const PARTNERS: [&str; 2] = ["opposite", "mirror"];

impl Intrinsic {
    /// Whether it takes or gives a value of more than one slot.
    pub fn is_wide(&self) -> bool {
        self.params.iter().map(|param| &param.1).chain(&self.results).flatten().any(|ty| ty.is_wide())
    }

    /// The types of its parameters and results.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.params.iter().map(|param| param.1).chain(self.results.iter().copied())
    }

    /// Whether it reads or writes the region.
    pub fn touches(&self, region: &str) -> bool {
        self.reads.iter().chain(&self.writes).any(|it| it == region)
    }

    /// Whether it reads or writes any.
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
