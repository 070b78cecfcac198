//! The rows of Wist, WebAssembly and diagnostics.

use crate::tables::Tables;

const DIAGNOSTIC: &str = r#"
[[diagnostic]]
code = "E9999"
name = "Sample"
doc = "A sample."
"#;

#[test]
fn mistakes_in_diagnostics() {
    let mistakes = [
        ("E9999", "E0101", "code", "duplicate code `E0101`"),
        ("E9999", "X1", "code", "is not `E` or `W` and four digits"),
        ("Sample_sample", "Syntax", "code", "duplicate diagnostic `Syntax`"),
    ];
    Tables::copy("diagnostics").refuses("diagnostics/zz_new.toml", DIAGNOSTIC, &mistakes);
}

#[test]
fn mistakes_in_wasm_operators() {
    let row = "\n[[operators]]\nnames = [\"sample\"]\nintrinsic = \"i32.add\"\n";
    let mistakes = [
        ("names", "name", "name", "unknown field `name`"),
        ("sample", "i32.sub", "names", "duplicate operator `i32.sub`"),
        ("i32.add", "i32.plus", "names", "unknown intrinsic `i32.plus`"),
        ("i32.add", "i32.load", "names", "would escape the sandbox"),
        ("i32.add", "memory.i32.load", "names", "must name the operand `offset`"),
    ];
    Tables::copy("wasm").refuses("wasm.toml", row, &mistakes);
}

#[test]
fn mistakes_in_wist_rows() {
    const FUNCTION: &str = r#"
[[function]]
name = "square"
doc = "The square."
module = "SafeMathFunctions"
params = "x"
forms = [{ types = ["f32", "f64"], code = "x x $T.mul" }]
"#;
    const SPELLING: &str = r#"
[[operator]]
symbol = "<>"
module = "ComparisonConditions" # The same module.
doc = "Whether the two differ."
same_as = "!="
"#;
    let tables = Tables::copy("wist");
    tables.refuses(
        "wist.toml",
        FUNCTION,
        &[
            ("SafeMathFunctions", "SafeMath", "module", "unknown module `SafeMath`"),
            ("square_sample", "abs", "name", "duplicate function `abs`"),
            ("$T.mul", "$T.times", "forms", "unknown intrinsic `f32.times`"),
            ("$T.mul", "f64.mul", "forms", "finds (f32, f32)"),
            ("x x", "x x x", "forms", "leaves 2 values"),
            ("code =", "requires = 'x x $T.eq', trap = 'Oops', code =", "forms", "unknown trap `Oops`"),
            (
                "forms = [{",
                "integers = 'sum'\nforms = [{ types = ['i64'], params = '', code = 'i64:1' }] #",
                "name",
                "needs forms for i64 and f64",
            ),
            (r#""f32", "f64""#, r#""f64", "f32""#, "forms", "shadows the one for f32"),
        ],
    );
    tables.refuses(
        "wist.toml",
        SPELLING,
        &[
            ("<>", "<=", "symbol", "duplicate operator `a <= b`"),
            ("<>", "<(", "symbol", "must be a word"),
            ("ComparisonConditions", "Power", "symbol", "must need ComparisonConditions"),
        ],
    );
}
