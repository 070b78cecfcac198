//! The generator's state and tools, and the declarations of a program.
//!
//! Programs are well defined by construction. They end, since loops count and functions call only earlier
//! ones, or themselves a few times. No address is ever seen as a value, no slot is read before it is
//! written, and a NaN is made canonical before its bits can show.

use std::ops::Range;

use airloom::catalog::Type;
use fastrand::Rng;

use crate::common::values::{core_edges, edges, push};
use crate::exceptions::{Handler, Tag};
use crate::functions::Function;
use crate::listing::{Cut, Listing, Remainder};
use crate::rows::{Operation, ROWS, has_exceptions, has_memory, is_supported};

/// Appends instructions, separated by `|`, from a format string.
macro_rules! emit {
    ($generator:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $generator.listing.lines.extend(text.split(" | ").map(str::to_owned));
    }};
}
pub(crate) use emit;

#[derive(Clone)]
pub struct Variable {
    /// `local`, `global` or `extern`.
    pub kind: &'static str,
    pub name: String,
    pub ty: Type,
}

/// What is known within one function.
#[derive(Default)]
pub struct Scope {
    /// The locals that any code may read and assign.
    pub locals: Vec<Variable>,
    /// Loop counters, which it may only read.
    pub counters: Vec<Variable>,
    /// Labels further on that expect the stack as it is now.
    pub exits: Vec<String>,
    /// The type and number of the values on top of the stack that statements may change.
    pub carried: Option<(Type, usize)>,
    /// The number of values on the stack between statements.
    pub depth: usize,
    pub handler: Option<Handler>,
    /// Whether an exception may leave the function.
    pub throws: bool,
    /// Earlier expressions, to repeat.
    pub seen: Vec<(Type, Range<usize>)>,
    /// `None` in the top-level program.
    pub results: Option<Vec<Type>>,
    /// Whether it has the locals `hash`, `at` and `base`, and with them statements and memory accesses.
    pub is_full: bool,
    pub has_slot: bool,
    /// The types in the slot `record`, whose address goes only into loads and stores. Each field has 16 bytes.
    pub fields: Vec<Type>,
    /// How often the current code may run per call, and how many instructions a call may take so far.
    pub repeats: usize,
    pub cost: usize,
    /// Statements stop nesting at this line.
    pub last_line: usize,
}

pub struct Generator {
    pub rng: Rng,
    pub listing: Listing,
    pub scope: Scope,
    pub shared: Vec<Variable>,
    pub functions: Vec<Function>,
    /// The functions that `func` values may hold. They share a signature.
    pub targets: Vec<Function>,
    /// None in half of the programs, since backends treat a module without exceptions in a way of its own.
    pub tags: Vec<Tag>,
    /// Whether the global `stash` holds an exception.
    pub has_stash: bool,
    /// Each program leans on a few types and operations, so that rare combinations of them meet.
    types: Vec<Type>,
    pub favourites: Vec<&'static Operation>,
    /// Whether it may hold values of several slots. Backends treat a module without them in a way of its own.
    has_wide_types: bool,
    /// Whether anything is allowed to trap.
    reckless: bool,
    names: usize,
}

pub fn program(seed: u64) -> Listing {
    let mut rng = Rng::with_seed(seed);
    let mut types = vec![Type::I32, Type::I64];
    let has_wide_types = seed % 3 == 2;
    // Only handlers have exceptions.
    let plain = Type::ALL.iter().filter(|&&ty| ty != Type::Exn && is_supported(ty));
    for &ty in plain.filter(|ty| has_wide_types || !ty.is_wide()) {
        let is_number = ty.is_float() || matches!(ty, Type::I32 | Type::I64);
        let weights: &[usize] = if ty.is_wide() {
            &[2, 4, 12]
        } else if is_number {
            &[0, 2, 4, 12]
        } else {
            &[0, 1]
        };
        types.extend(vec![ty; weights[rng.usize(..weights.len())]]);
    }
    let usable = Vec::from_iter(ROWS.operations.iter().filter(|it| has_wide_types || !it.has_wide_types()));
    let mut generator = Generator {
        favourites: (0..24).map(|_| *rng.choice(&usable).unwrap()).collect(),
        reckless: rng.usize(..8) == 0,
        has_wide_types,
        rng,
        types,
        listing: Listing::default(),
        scope: Scope::default(),
        shared: Vec::new(),
        functions: Vec::new(),
        targets: Vec::new(),
        tags: Vec::new(),
        has_stash: false,
        names: 0,
    };
    generator.declarations();
    if seed % 2 == 1 && has_exceptions() {
        generator.declare_tags();
    }
    generator.functions();
    generator.listing
}

impl Generator {
    fn declarations(&mut self) {
        self.declare("extern trace: i64".to_owned());
        for _ in 0..self.rng.usize(2..10) {
            let (ty, is_binding) = (self.ty(), self.rng.bool());
            let (kind, name) = if is_binding || ty == Type::Str { ("extern", "e") } else { ("global", "g") };
            let (name, value) = (self.name(name), self.literal(ty));
            let start = if kind == "extern" { format!("; set {name}={value}") } else { format!("= {value}") };
            self.declare(format!("{kind} {name}: {ty} {start}"));
            self.shared.push(Variable { kind, name, ty });
        }
        if has_memory() {
            self.declare_storage();
        }
    }

    fn declare_storage(&mut self) {
        let mut bytes = |count| (0..count).map(|_| format!("\\x{:02x}", self.rng.u8(..))).collect::<String>();
        let (segment, data) = (bytes(crate::memory::SEGMENT_BYTES), bytes(crate::memory::RAW_BYTES));
        self.declare(format!("segment bytes = \"{segment}\""));
        self.declare(format!("data buffer = \"{data}\""));
        for line in ["memory heap: 1 max 2", "table funcs: func 16 max 24", "table refs: ref 16 max 24"] {
            self.declare(line.to_owned());
        }
        self.declare(format!("elements ref_list: ref = [{}]", ["null"; 16].join(", ")));
    }

    /// Appends a line that can go once nothing needs it.
    pub fn declare(&mut self, line: String) {
        self.optional(|this| this.listing.lines.push(line));
    }

    /// Appends code that shrinking may remove as a whole.
    pub fn optional(&mut self, write: impl FnOnce(&mut Self)) -> Range<usize> {
        let lines = self.lines_of(write);
        self.cut(lines.clone(), Remainder::Nothing);
        lines
    }

    pub fn lines_of(&mut self, write: impl FnOnce(&mut Self)) -> Range<usize> {
        let start = self.here();
        write(self);
        start..self.here()
    }

    pub fn cut(&mut self, lines: Range<usize>, leaves: Remainder) {
        self.listing.cuts.push(Cut { lines, leaves });
    }

    pub fn here(&self) -> usize {
        self.listing.lines.len()
    }

    pub fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn local(&mut self, ty: Type) -> Variable {
        let name = self.name("v");
        self.declare(format!("local {name}: {ty}"));
        Variable { kind: "local", name, ty }
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    /// Whether to write something that may well trap.
    pub fn dares(&mut self) -> bool {
        self.reckless && self.one_in(24)
    }

    pub fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        self.rng.choice(items.into_iter().collect::<Vec<T>>())
    }

    pub fn among<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    /// Whether the program has the types that an operation needs.
    pub fn may_use(&self, operation: &Operation) -> bool {
        (self.has_wide_types || !operation.has_wide_types()) && !operation.params.contains(&Type::Exn)
    }

    pub fn ty(&mut self) -> Type {
        self.types[self.rng.usize(..self.types.len())]
    }

    pub fn literal(&mut self, ty: Type) -> String {
        match (ty, self.rng.usize(..10)) {
            (Type::I32 | Type::I64, 0 | 1) => self.rng.i32(-4..20).to_string(),
            (Type::I32 | Type::I64, 2) => {
                let power = 1u64 << self.rng.u32(..ty.bytes() * 8);
                (power - 1 + self.rng.u64(..3)).to_string()
            }
            (Type::I32, 3 | 4) | (Type::I64, 3) => self.rng.i32(..).to_string(),
            (Type::I64, 4) => self.rng.i64(..).to_string(),
            // As indices, these choose bytes of a shuffle's sources.
            (Type::V128, 0) => format!("{:#x}", self.rng.u128(..) & (u128::MAX / 0xff * 31)),
            (Type::V128, 1..5) => format!("{:#x}", self.rng.u128(..)),
            // NaNs and infinities swallow whatever they meet, so most floats are ordinary.
            (Type::F32 | Type::F64, 0..7) => (f64::from(self.rng.i32(-999..999)) / 7.0).to_string(),
            (_, 5 | 7) => self.among(&core_edges(ty)).to_owned(),
            _ => self.among(&edges(ty)).to_owned(),
        }
    }

    pub fn constant(&mut self, ty: Type) {
        emit!(self, "{}", push(ty, &self.literal(ty)));
    }

    /// Replaces a NaN on top of the stack by the canonical one.
    pub fn canonicalize(&mut self, ty: Type) {
        if ty.is_float() {
            emit!(self, "dup | dup | {ty}.eq | push {ty} nan | swap | select");
        }
    }

    /// Pops a value into the function's hash, which ends up in the binding `trace`.
    pub fn absorb(&mut self, ty: Type) {
        let lines = self.lines_of(|this| {
            this.canonicalize(ty);
            let widening = match ty {
                Type::Bool => "i32.from_bool | i64.extend_i32_u".to_owned(),
                Type::I32 => format!("i64.extend_i32_{}", this.among(&["s", "u"])),
                Type::I64 => String::new(),
                Type::F32 => "i32.reinterpret_f32 | i64.extend_i32_u".to_owned(),
                Type::F64 => "i64.reinterpret_f64".to_owned(),
                Type::Ptr => "i64.from_ptr".to_owned(),
                Type::Str => "str.len".to_owned(),
                Type::V128 => {
                    "dup | i64x2.extract_lane 0 | push i64 3 | i64.mul | swap | i64x2.extract_lane 1 | i64.add".to_owned()
                }
                Type::Ref | Type::Func => format!("{ty}.is_null | i32.from_bool | i64.extend_i32_u"),
                // Its value still shows in bindings and in calls of the host.
                _ => "drop | push i64 0".to_owned(),
            };
            emit!(this, "{widening} | local.get hash | push i64 7 | i64.rotl | i64.add | local.set hash");
        });
        self.cut(lines, Remainder::Line("drop".to_owned()));
    }

    pub fn absorb_variable(&mut self, Variable { kind, name, ty }: &Variable) {
        self.optional(|this| {
            emit!(this, "{kind}.get {name}");
            this.absorb(*ty);
        });
    }
}
