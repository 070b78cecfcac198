//! Rows that describe .NET's instructions and classes, and say what AIR becomes in them.

use super::{Members, Text};

rows! {
    /// A file of `tables/cil/`. Any of them may hold any kind of row.
    pub struct CilTable {
        /// The instructions of IL.
        #[serde(default)]
        pub instruction: Vec<IlInstructionRow>,
        /// The classes of .NET that an assembly uses, and those that it brings along.
        #[serde(default)]
        pub class: Vec<ClassRow>,
        /// The methods of the classes that an assembly brings along.
        #[serde(default)]
        pub method: Vec<MethodRow>,
        /// How the types of AIR are held.
        #[serde(default, rename = "type")]
        pub types: Vec<CilTypeRow>,
        /// What opcodes and intrinsics become.
        #[serde(default)]
        pub operation: Vec<CilOperationRow>,
        /// The opcodes and intrinsics whose IL depends on the program, so that the compiler writes it.
        #[serde(default)]
        pub compiled: Vec<Text>,
    }

    /// An instruction of ECMA-335, partition III.
    pub struct IlInstructionRow {
        /// Its mnemonic.
        pub name: Text,
        /// Its opcode, of one or two bytes.
        pub code: u16,
        /// What follows it: `label`, `method`, `field` or `type`.
        pub operand: Option<Text>,
        /// The stack effects that it may have, as `I I -- I`. With none, only the compiler can write it, unless its
        /// effect is that of the member that it names.
        #[serde(default)]
        pub effects: Vec<Text>,
        /// Whether control never reaches the next instruction.
        #[serde(default)]
        pub stops: bool,
    }

    /// A class. One with a `namespace` is .NET's; any other goes into each assembly that needs it.
    pub struct ClassRow {
        /// Its name.
        pub name: Text,
        /// For one of .NET's, its namespace.
        pub namespace: Option<String>,
        /// The assembly that has it. The default is `mscorlib`.
        pub assembly: Option<String>,
        /// What the tables call it, if not by its name.
        pub alias: Option<String>,
        /// For a built-in type, the byte that stands for it in a signature.
        pub element: Option<u8>,
        /// The type as which it lies on the stack, if that is another.
        pub stack: Option<Text>,
        /// The class that it extends. The default is `object`; a value type has `ValueType` or `Enum`.
        pub extends: Option<Text>,
        /// Any of `public`, `abstract` and `sealed`.
        #[serde(default)]
        pub modifiers: Vec<Text>,
        /// For a value type without fields, its size.
        pub bytes: Option<u32>,
        /// Each as `MODIFIERS NAME: TYPE`, with any of `public` and `readonly`.
        #[serde(default)]
        pub fields: Vec<Text>,
        /// For one of .NET's, the methods that are used, each as `static NAME(TYPES) -> TYPE`.
        #[serde(default)]
        pub methods: Vec<Text>,
    }

    /// A method that goes into each assembly that needs it.
    pub struct MethodRow {
        /// `MODIFIERS CLASS.NAME(NAME: TYPE, …) -> TYPE`, with any of `public`, `static`, `virtual`, `override`,
        /// `opaque`, which is never inlined, and `runtime`, whose code .NET supplies.
        /// A constructor is called `new`, and `/WORD` after a name tells overloads apart.
        pub declaration: Text,
        /// Makes it a family with a member per type.
        #[serde(default)]
        pub types: Vec<String>,
        /// Makes it a family with a member per map.
        #[serde(default)]
        pub each: Members,
        /// Its code. Without it, the compiler writes the code for each program.
        pub il: Option<Text>,
    }

    /// A type of AIR.
    pub struct CilTypeRow {
        /// Its name.
        pub name: Text,
        /// The .NET type that holds it.
        pub cil: Text,
        /// IL from the words `low` and `high` of a constant to the value.
        pub from_bits: Text,
        /// IL from `value` to those two words.
        pub to_bits: Text,
        /// IL from `value` to the string that `airloom run` prints.
        pub print: Text,
        /// IL from any `value` that .NET code may hand in to one that AIR has. The default changes nothing.
        pub admit: Option<Text>,
    }

    /// An opcode or intrinsic, as IL.
    pub struct CilOperationRow {
        /// Its name.
        pub name: Text,
        /// Makes it a family with a member per type.
        #[serde(default)]
        pub types: Vec<String>,
        /// Makes it a family with a member per map.
        #[serde(default)]
        pub each: Members,
        /// Its code, which must have the stack effect of the operation's own row.
        pub il: Text,
    }
}
