//! Rows that describe a target: registers, calling conventions, instructions and selection rules.

use std::collections::BTreeMap;

use super::{Members, Spanned, Text};

rows! {
    /// A target's `target.toml`.
    pub struct TargetTable {
        /// Its name in the reference.
        pub title: String,
        /// How its rows give their encodings: `iced` by iced-x86's names, or `words` as patterns of 32 bits.
        pub encoder: Text,
        /// The convention of calls inside a program.
        pub program_abi: Text,
        /// The convention of C on Linux: of Rust's `extern "C"` where the JIT runs, and of executables.
        pub host_abi: Text,
        /// What an address can multiply its index by.
        pub index_scales: Vec<u8>,
        /// The byte that fills the space between functions.
        pub padding: u8,
        /// The largest size of a page. An executable aligns its segments to it.
        pub largest_page: u32,
        /// Whether a store that faults on its second page may have written to its first.
        #[serde(default)]
        pub stores_tear: bool,
        /// The numbers of Linux's system calls, and the offset of the stack pointer in a signal's context.
        pub linux: Spanned<BTreeMap<String, u32>>,
        /// How a value of each class and size moves.
        pub moves: Vec<MoveRow>,
        /// The instructions for each of the steps that the selector takes by itself.
        pub idioms: Spanned<BTreeMap<String, Text>>,
    }

    /// The instruction rows that move one kind of value.
    pub struct MoveRow {
        /// The class of its register: `general` or `vector`.
        pub class: Text,
        /// Its size.
        pub bytes: u8,
        /// Whether loads and copies widen it to 32 bits with its sign.
        #[serde(default)]
        pub signed: bool,
        /// From memory to a register.
        pub load: Text,
        /// From a register to memory.
        pub store: Text,
        /// From a register of the same class.
        pub copy: Text,
        /// From a register of the other class. Values of 4 and 8 bytes need it.
        pub convey: Option<Text>,
        /// Exchanges two registers, if one instruction can.
        pub swap: Option<Text>,
    }

    /// A target's `registers.toml`.
    pub struct RegisterTable {
        /// The general registers, in encoding order.
        pub general: Vec<Text>,
        /// The vector registers, in encoding order.
        pub vector: Vec<Text>,
        /// The general register that is never allocated.
        pub stack_pointer: Text,
        /// The register in which a call leaves its return address. Without one, a call pushes that.
        pub link: Option<Text>,
        /// The register that points to a frame's record of its caller's. With one, registers are pushed in pairs.
        pub frame_pointer: Option<Text>,
        /// Further registers that hold no value: the platform's, and the emitter's own.
        #[serde(default)]
        pub reserved: Vec<Text>,
        /// The register that holds the execution context.
        pub context: Text,
        /// The register that holds the base of the sandboxed memory.
        pub memory_base: Text,
        /// The general registers in the order of their DWARF numbers. `return` is the return address's own column.
        pub dwarf: Spanned<Vec<String>>,
        /// The DWARF number of the first vector register.
        pub dwarf_vectors: usize,
        /// The conditions, with opposites side by side.
        pub conditions: Vec<Text>,
        /// The optional processor features.
        pub features: Vec<Text>,
        /// For a feature, the earlier ones that every processor with it has too.
        #[serde(default)]
        pub implications: Vec<FeatureSetRow>,
        /// Names for sets of features. Each brings features and earlier levels.
        #[serde(default)]
        pub levels: Vec<FeatureSetRow>,
    }

    /// A name that `--features` takes, and what comes with it.
    pub struct FeatureSetRow {
        /// The feature or level.
        pub name: Text,
        /// What it brings, along with all that those bring.
        pub brings: Vec<Text>,
    }

    /// A file in a target's folder `abi`; its name is the convention's.
    pub struct AbiTable {
        /// What it is for.
        pub doc: String,
        /// The registers for integer and pointer arguments, in order.
        pub general_arguments: Vec<Text>,
        /// The registers for float arguments, in order.
        pub vector_arguments: Vec<Text>,
        /// The registers for integer and pointer results, in order.
        pub general_results: Vec<Text>,
        /// The registers for float results, in order.
        pub vector_results: Vec<Text>,
        /// The registers that a function must leave as it found them. None of them passes a value.
        pub callee_saved: Vec<Text>,
        /// If set, only so many low bytes of a callee-saved vector register are preserved.
        pub preserved_vector_bytes: Option<u8>,
        /// Whether an argument uses up its position in both lists.
        #[serde(default)]
        pub positional: bool,
        /// Bytes that the caller leaves free for the callee, below the stack arguments.
        #[serde(default)]
        pub shadow_space: u32,
        /// Bytes below the stack pointer that a leaf may use.
        #[serde(default)]
        pub red_zone: u32,
        /// The stack pointer's alignment at a call.
        pub stack_alignment: u32,
        /// The most that the stack may grow without being touched.
        pub probe_interval: u32,
        /// Whether the callee removes its stack arguments.
        #[serde(default)]
        pub callee_pops: bool,
        /// The size of the largest struct that travels in registers.
        #[serde(default)]
        pub largest_in_registers: u32,
        /// How such a struct travels. `by_class`, the default: each word in a register of its fields' class. `as_words`: each
        /// word in a general register. `as_integer`: as an integer of its size, if there is one.
        pub small_structs: Option<Text>,
        /// Whether any other struct travels as the address of a copy. If not, it is copied to the stack.
        #[serde(default)]
        pub aggregates_by_reference: bool,
        /// A struct of up to so many floats or vectors of one type takes a register for each, whatever its size.
        #[serde(default)]
        pub homogeneous_members: usize,
        /// Whether what is aligned to two words starts in an even general register.
        #[serde(default)]
        pub even_pairs: bool,
        /// Whether an argument that finds too few registers uses up those that are left.
        #[serde(default)]
        pub exhausts_registers: bool,
        /// The register for the address of a result in memory, if that is not the first argument.
        pub result_address: Option<Text>,
        /// The vector register that returns an `i128`, if it does not return as a struct does.
        pub i128_result: Option<Text>,
        /// The register that tells a variadic function how many vector registers hold arguments.
        pub variadic_vector_count: Option<Text>,
        /// Whether a variadic function also gets each float in the general register of its position.
        #[serde(default)]
        pub variadic_floats_in_general: bool,
        /// The layout of C's `va_list`. Without one, that is a pointer into the stack arguments, and the shadow space takes the registers.
        pub va_list: Option<VaListFacts>,
    }

    /// The fields of a `va_list`.
    pub struct VaListFacts {
        /// Its size.
        pub bytes: u32,
        /// The offset of its pointer to the next argument on the stack.
        pub stack: u32,
        /// How it finds the general registers.
        pub general: VaRegisterFacts,
        /// How it finds the vector registers.
        pub vector: VaRegisterFacts,
    }

    /// The fields of a `va_list` for one class of registers.
    pub struct VaRegisterFacts {
        /// The offset of an i32, which is the distance from `base` to the next saved register.
        pub offset: u32,
        /// The offset of that pointer.
        pub base: u32,
        /// The i32's value when no register is left.
        pub end: i32,
        /// The room of each register.
        pub step: i32,
    }

    /// A target's `instructions.toml`.
    pub struct InstructionTable {
        /// The rows that MIR, selection rules and the emitter use.
        pub instruction: Vec<InstructionRow>,
    }

    /// One operation of the machine, with its encodings.
    pub struct InstructionRow {
        /// Its spelling in MIR and in selection rules.
        pub name: Text,
        /// Makes the row a family with a member per type.
        #[serde(default)]
        pub types: Vec<String>,
        /// Makes the row a family with a member per map.
        #[serde(default)]
        pub each: Members,
        /// What it does, for the reference.
        pub doc: String,
        /// The role and shapes of each operand, with commas between them.
        pub operands: Option<Text>,
        /// What goes before each encoding: `lock`, `rep`, or the segment `fs` or `gs`.
        pub prefix: Option<Text>,
        /// Its encodings, the preferred first: variants of iced-x86's `Code`, or each as `SYNTAX = BITS`.
        #[serde(default)]
        pub encodings: Vec<Text>,
        /// Whether it has no encoding, because the emitter writes several instructions for it.
        #[serde(default)]
        pub sequence: bool,
        /// What it does with the flags: `read`, `write`, or `modify` if it may leave some unchanged.
        pub flags: Option<Text>,
        /// The registers that it destroys besides its operands.
        #[serde(default)]
        pub clobbers: Vec<Text>,
        /// What it means to control flow, if anything.
        pub kind: Option<Text>,
        /// Whether its first two sources may be exchanged.
        #[serde(default)]
        pub commutative: bool,
        /// The address-computing row that stands in when its tie is not kept.
        pub untied: Option<Text>,
        /// For a comparison: the row that takes the same operands and a condition, and both tests and jumps.
        pub fused: Option<Text>,
        /// Whether only the emitter may use it, because it moves the stack or writes a source.
        #[serde(default)]
        pub physical: bool,
    }

    /// The `fields.toml` of a target whose instructions are words.
    pub struct FieldTable {
        /// The ways in which an operand becomes bits.
        pub field: Vec<FieldRow>,
        /// What instructions do besides writing their first operand.
        pub mnemonics: Mnemonics,
    }

    /// Mnemonics by what they do. Each row's roles and flags are held against these.
    pub struct Mnemonics {
        /// They write the flags.
        pub set_flags: Vec<String>,
        /// They read the flags without naming a condition.
        pub read_carry: Vec<String>,
        /// They only read their first operand.
        pub write_nothing: Vec<String>,
        /// They write their second operand, and not the first.
        pub write_second: Vec<String>,
        /// Their result depends on what their first operand held.
        pub keep_part: Vec<String>,
        /// Every mnemonic, under `none` or the optional feature that it needs.
        pub features: BTreeMap<String, Vec<String>>,
    }

    /// One way in which an operand becomes bits.
    pub struct FieldRow {
        /// Its spelling in an encoding, where a size may follow it.
        pub name: Text,
        /// What it holds, for the reference.
        pub doc: String,
        /// The shapes of operand that it takes, with `|` between them.
        pub takes: Text,
        /// The number of its bits. Without one, it has as many as its size needs.
        pub bits: Option<u32>,
        /// The sizes that may follow its name.
        #[serde(default)]
        pub sizes: Vec<u32>,
    }

    /// A target's `select.toml` or `select_vectors.toml`.
    pub struct SelectTable {
        /// Rules that compute an operation's result or effect.
        pub values: Vec<RuleGroup>,
        /// Rules that put a bool into the flags.
        pub conditions: Vec<RuleGroup>,
    }

    /// Rules that share a family.
    pub struct RuleGroup {
        /// Repeats the rules for each type.
        #[serde(default)]
        pub types: Vec<String>,
        /// Repeats the rules for each map.
        #[serde(default)]
        pub each: Members,
        /// Whether the rules hold too where vectors have twice as many lanes, as in a batch with AVX2.
        #[serde(default)]
        pub doubles: bool,
        /// Whether they hold only there.
        #[serde(default)]
        pub only_doubled: bool,
        /// Each as `PATTERN => INSTRUCTIONS`.
        pub rules: Vec<Text>,
    }
}
