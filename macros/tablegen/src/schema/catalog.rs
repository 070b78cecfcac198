//! Rows that describe the IRs: opcodes, intrinsics, SSA operations, traps and diagnostics.

use std::collections::BTreeMap;

use super::{Members, Text};

rows! {
    /// A file in `tables/intrinsics`.
    pub struct IntrinsicTable {
        /// The intrinsics, or families of them. A name stands once among all files.
        #[serde(default)]
        pub intrinsic: Vec<IntrinsicRow>,
        /// Names for steps that several of the file's `fast` paths share.
        #[serde(default)]
        pub steps: BTreeMap<String, Vec<Text>>,
    }

    /// An operation with a fixed signature.
    pub struct IntrinsicRow {
        /// Its spelling in AIR and SSA text.
        pub name: Text,
        /// What it does, for the reference.
        pub doc: String,
        /// Its stack effect, as `(a: i64, b: i64) -> i64` or `… -> (i64, bool)`. The type `any` is that of its
        /// variable or operands.
        pub signature: Text,
        /// Makes the row a family with a member per type: `$T` is the type, `$U` the unsigned Rust type of its
        /// size, and `$BITS` its width. A vector's shape, such as `i16x8`, can stand for a type.
        #[serde(default)]
        pub types: Vec<String>,
        /// Makes the row a family with a member per map; each key is a `$PLACEHOLDER`.
        #[serde(default)]
        pub each: Members,
        /// Operands written after the name, each as `kind` or `name: kind`.
        #[serde(default)]
        pub operands: Vec<Text>,
        /// Its meaning, as a Rust expression over the parameters and the `number` operands, which are `u32`s. Several
        /// results make a tuple. `trap!(Kind)` traps.
        pub eval: Option<Text>,
        /// Its meaning, for an operation on run-time state: a Rust expression that also sees `cx` and the operands.
        pub run: Option<Text>,
        /// What passes and backends may know about it, such as `load` or `select`.
        pub role: Option<Text>,
        /// For a load or store, the Rust type of the bytes in memory.
        pub stored: Option<Text>,
        /// For a store, the load that returns exactly what it wrote.
        pub read_back: Option<Text>,
        /// For a comparison, the one that is true exactly when this one is false, NaN included.
        pub opposite: Option<Text>,
        /// For a comparison, the one that gives the same result with its operands exchanged.
        pub mirror: Option<Text>,
        /// For an operation that traps just where its exact signed result does not fit, the one that wraps there instead.
        pub unchecked: Option<Text>,
        /// For a shift, its twin on vectors, which shifts each lane by one i32.
        pub by_one_count: Option<Text>,
        /// Its twin on vectors: an intrinsic that does the same to each lane, or an expression such as `i32x4.eq(a, 0)`.
        /// A bool is a lane of ones or zeros. As in `examples`, a prefix chooses members of a family.
        #[serde(default)]
        pub lanewise: Vec<Text>,
        /// The lanes in which that twin's result `out` is not to be trusted, as where the row would trap: an expression whose
        /// lane has its highest bit set there.
        #[serde(default)]
        pub except: Vec<Text>,
        /// Ways to its result for usual arguments, which optimized machine code tries in order before it calls the row's
        /// Rust. Each is a list of steps: `name = expression`, `if expression`, which gives up unless it holds, or a name
        /// from `steps`. The last is the result.
        #[serde(default)]
        pub fast: Vec<Vec<Text>>,
        /// The cargo feature that its Rust needs. Without it, no backend has the row.
        pub feature: Option<String>,
        /// For a row that gives a vector of floats in which backends may leave different NaNs: the type of a lane.
        pub nan_lanes: Option<Text>,
        /// The regions that it reads. `raw` stands for all that a pointer can reach.
        pub reads: Option<Vec<Text>>,
        /// The regions that it changes.
        pub writes: Option<Vec<Text>>,
        /// Whether it may trap. For an `eval` or `run` row this is derived.
        #[serde(default)]
        pub traps: bool,
        /// Whether its two parameters may be exchanged.
        #[serde(default)]
        pub commutative: bool,
        /// Whether it handles raw pointers, and so needs `security trusted`.
        #[serde(default)]
        pub raw: bool,
        /// Whether the optimizer may run `eval` while compiling. The default is true.
        pub trusted: Option<bool>,
        /// The backends that support it. The default is all. A build needs both `object` and the engine's own.
        #[serde(default)]
        pub backends: Vec<Text>,
        /// The C function that computes it in object files.
        pub c_symbol: Option<String>,
        /// Checks on its meaning, as `6, 10 => 8`, `1, 2 => 3, false` or `1, 0 => trap DivideByZero`. Immediates come
        /// first. A pointer is written as what lies there, before and after: `[i64 5], 3 => 5, [i64 8]`. A prefix such as
        /// `i32:` keeps an example to the members whose name contains it.
        #[serde(default)]
        pub examples: Vec<Text>,
    }

    /// `tables/opcodes.toml`.
    pub struct OpcodeTable {
        /// The words that begin a declaration in AIR text.
        pub keyword: Vec<NamedRow>,
        /// The opcodes. An expansion can use those above it.
        pub opcode: Vec<OpcodeRow>,
    }

    /// An AIR instruction that is not an intrinsic.
    #[derive(Clone)]
    pub struct OpcodeRow {
        /// Its spelling in AIR text.
        pub name: Text,
        /// What it does, for the reference.
        pub doc: String,
        /// Makes the row a family with a member per type: `$T` is the type, and `$BITS` its width.
        #[serde(default)]
        pub types: Vec<String>,
        /// Makes the row a family with a member per map; each key is a `$PLACEHOLDER`.
        #[serde(default)]
        pub each: Members,
        /// Operands written after the name, each as `kind` or `name: kind`.
        #[serde(default)]
        pub operands: Vec<Text>,
        /// Defines a shuffle by the stack before and after, as `a b -- b a b`.
        pub stack: Option<Text>,
        /// Defines it by other instructions, one per string; `name:` is a label of its own.
        #[serde(default)]
        pub expansion: Vec<Text>,
        /// Temporaries of the expansion, as `name: type`.
        #[serde(default)]
        pub locals: Vec<Text>,
        /// For an opcode that the backends implement, where control goes next: `next`, `jump`, `branch` or `exit`.
        pub flow: Option<Text>,
        /// For an opcode that the backends implement, the types that it pops first.
        #[serde(default)]
        pub pops: Vec<Text>,
        /// Whether it handles raw pointers, and so needs `security trusted`.
        #[serde(default)]
        pub raw: bool,
        /// False when text spells it by its operand alone, as it does labels and intrinsics.
        pub spelled: Option<bool>,
        /// Checks on a shuffle or expansion, as `1, 2 => 2, 1, 2`, `0 => jump` or `DivideByZero, true => trap DivideByZero`.
        /// Operands other than a label come first. A value may have its type before it, as in `f32 2`.
        #[serde(default)]
        pub examples: Vec<Text>,
    }

    /// `tables/ssa.toml`.
    pub struct SsaTable {
        /// The parts of the state that intrinsics name in `reads` and `writes`; at most eight.
        pub region: Vec<NamedRow>,
        /// The operations that give SSA its structure.
        pub operation: Vec<SsaRow>,
    }

    /// An SSA operation or terminator that is not an intrinsic.
    pub struct SsaRow {
        /// Its spelling in SSA text.
        pub name: Text,
        /// What it does, for the reference.
        pub doc: String,
        /// Its attributes, each as `kind` or `name: kind`.
        #[serde(default)]
        pub attributes: Vec<Text>,
        /// The types of its first operands.
        #[serde(default)]
        pub takes: Vec<Text>,
        /// What its other operands match: `nothing`, the callee's `arguments` or the function's `results`.
        pub rest: Option<Text>,
        /// For a terminator, its number of edges: `none`, `one`, `two` or `some`.
        pub edges: Option<Text>,
        /// False when text never writes its name.
        pub spelled: Option<bool>,
    }

    /// A name and what it means.
    pub struct NamedRow {
        /// What other rows call it.
        pub name: Text,
        /// What it means. A trap's is the message that users see.
        pub doc: String,
    }

    /// `tables/traps.toml`.
    pub struct TrapTable {
        /// Why a program can stop early.
        pub trap: Vec<NamedRow>,
    }

    /// A file in `tables/diagnostics`.
    pub struct DiagnosticTable {
        /// The errors and warnings. A code or name stands once among all files.
        pub diagnostic: Vec<DiagnosticRow>,
    }

    /// A kind of error or warning.
    pub struct DiagnosticRow {
        /// `E` for an error or `W` for a warning, then four digits.
        pub code: Text,
        /// Its variant of `Code`.
        pub name: String,
        /// When it is given.
        pub doc: String,
    }
}
