//! Rows that describe the Wist language.

use super::Text;

rows! {
    /// `tables/wist.toml`.
    pub struct WistTable {
        /// The parts of the language that a dialect can select; at most 64.
        pub module: Vec<ModuleRow>,
        /// Names for several modules.
        pub group: Vec<GroupRow>,
        /// The dialects that are built in.
        pub preset: Vec<PresetRow>,
        /// The reserved words.
        pub keyword: Vec<KeywordRow>,
        /// The types of numbers, in widening order.
        pub number: Vec<NumberRow>,
        /// Code for where integers and floats meet.
        pub integers: IntegersRow,
        /// Code for where an f32 and a literal meet.
        pub singles: SinglesRow,
        /// How decimals are spelled.
        pub decimals: DecimalsRow,
        /// The operators.
        pub operator: Vec<OperatorRow>,
        /// The built-in functions.
        pub function: Vec<FunctionRow>,
    }

    /// A part of the language that a dialect can select.
    pub struct ModuleRow {
        /// Its spelling in dialect files.
        pub name: Text,
        /// What it adds.
        pub doc: String,
        /// Other names for it.
        #[serde(default)]
        pub spellings: Vec<Text>,
        /// The modules that are selected along with it.
        #[serde(default)]
        pub needs: Vec<Text>,
        /// A module whose place it takes.
        pub replaces: Option<Text>,
        /// A module whose syntax and needs are its own too, even in a dialect that excludes that one.
        pub brings: Option<Text>,
    }

    /// A name for several modules.
    pub struct GroupRow {
        /// Its spelling in dialect files.
        pub name: Text,
        /// Modules, and groups above it.
        pub members: Vec<Text>,
    }

    /// A dialect that is built in.
    pub struct PresetRow {
        /// What `--dialect` calls it.
        pub name: Text,
        /// What it is for.
        pub doc: String,
        /// Its dialect file.
        pub text: Text,
    }

    /// A reserved word.
    pub struct KeywordRow {
        /// Its spelling.
        pub name: Text,
        /// The module that owns it.
        pub module: Text,
    }

    /// A type of numbers.
    pub struct NumberRow {
        /// The AIR type.
        #[serde(rename = "type")]
        pub ty: Text,
        /// Another name for the type, and for the function that converts to it.
        pub alias: Text,
        /// What its literals end in.
        pub suffix: Option<Text>,
        /// Code that turns the f64 `x` into this type.
        pub from_f64: Text,
    }

    /// Code for where the i64 `a` and the f64 `b` meet.
    pub struct IntegersRow {
        /// Whether an f64 holds `a` exactly.
        pub fits_f64: Text,
        /// Whether an f32 holds `a` exactly.
        pub fits_f32: Text,
        /// Whether `b` has no fraction.
        pub is_whole: Text,
        /// An f64 with the sign of the exact `a - b`.
        pub difference: Text,
    }

    /// Code for where `a`, which comes from an f32, meets the literal `b`. Both are f64.
    pub struct SinglesRow {
        /// What `b` means in a sum or difference.
        pub cancelling: Text,
    }

    /// How the type `dec` and its literals are spelled.
    pub struct DecimalsRow {
        /// Another name for the type, and for the function that converts to it.
        pub alias: Text,
        /// What its literals end in.
        pub suffix: Text,
    }

    /// An operator. It has a `fixity` and a `precedence` of its own, or else `same_as` or `assigns`.
    pub struct OperatorRow {
        /// Its spelling: a word, or punctuation.
        pub symbol: Text,
        /// What it gives.
        pub doc: String,
        /// The module that owns it.
        pub module: Text,
        /// `prefix`; or, between operands, grouping to the `left` or `right`, or `single` if it cannot be chained.
        pub fixity: Option<Text>,
        /// Higher binds tighter.
        pub precedence: Option<u8>,
        /// What the front end must know about it: `and` and `or` skip their right operand and need no forms;
        /// `negate` is part of a literal; `divide` and `remainder` have checks against misreading; `among` looks into a
        /// list, and reserves no word; `fallback` gives its right operand if the left is missing. The last two need no forms.
        pub role: Option<Text>,
        /// How the bounds of its result follow from those of integer operands: `sum`, `difference`, `product`,
        /// `remainder`, `power`, `negative`, `magnitude`, `least`, `greatest`, `between` or `rounded`.
        pub integers: Option<Text>,
        /// What it does for each type.
        #[serde(default)]
        pub forms: Vec<FormRow>,
        /// The operator above it of which it is another spelling.
        pub same_as: Option<Text>,
        /// The operator above it whose result it assigns to its left operand.
        pub assigns: Option<Text>,
    }

    /// A built-in function.
    pub struct FunctionRow {
        /// Its spelling.
        pub name: Text,
        /// What it gives.
        pub doc: String,
        /// The module that owns it.
        pub module: Text,
        /// As `x, digits: i32`. A parameter without a type has the form's.
        pub params: Text,
        /// What the front end must know about it: `sum`, `count`, `any` and `all` go over a list, and `has` looks at what
        /// may be missing, so they need no forms; `length` takes a list too; `date` reads a literal while it compiles.
        pub role: Option<Text>,
        /// Whether it takes more than its two arguments, by being applied again.
        #[serde(default)]
        pub repeats: bool,
        /// How the bounds of its result follow from those of integer operands: `sum`, `difference`, `product`,
        /// `remainder`, `power`, `negative`, `magnitude`, `least`, `greatest`, `between` or `rounded`.
        pub integers: Option<Text>,
        /// What it does for each type.
        #[serde(default)]
        pub forms: Vec<FormRow>,
        /// The operator between operands whose `forms` and `integers` it has.
        pub same_as: Option<Text>,
    }

    /// What an operator or function does for some types.
    pub struct FormRow {
        /// The types, each in turn `$T`.
        pub types: Vec<String>,
        /// Parameters in place of the row's.
        pub params: Option<String>,
        /// The module that it needs, besides that of its row.
        pub module: Option<Text>,
        /// Stack code: parameters, constants such as `i32:0`, and intrinsics.
        pub code: Text,
        /// Whether it is taken only to keep digits that the ordinary forms would lose.
        #[serde(default)]
        pub exact: bool,
        /// Stack code that must give true before `code` runs.
        pub requires: Option<Text>,
        /// The kind of trap if it does not.
        pub trap: Option<Text>,
    }
}
