//! Rewrite rules and optimizers.

use crate::tables::Tables;

#[test]
fn mistakes_in_rewrites() {
    let row = "\n[[rewrite]]\ndoc = 'A sample.'\nrules = [\n\"i32.clz(i32.or(x, #c)) => 0 if i32.lt_s(c, 0)\",\n]\n";
    let rule = "i32.clz(i32.or(x, #c)) => 0 if i32.lt_s(c, 0)";
    let mistakes = [
        (" => ", " -> ", "\"", "is written `PATTERN => RESULT`"),
        ("i32.or", "i32.ro", "\"", "unknown intrinsic `i32.ro`"),
        ("=> 0", "=> y", "\"", "unknown variable `y`"),
        ("=> 0", "=> i32.eqz(x)", "\"", "is bool, but i32 is needed"),
        ("(c, 0)", "(x, 0)", "\"", "a guard may only compute on constants"),
        ("=> 0", "=> i32.clz(i32.or(i32.or(x, c), c))", "\"", "does not simplify: 5 cycles become 6"),
        ("=> 0", "=> memory.i32.load(x)", "\"", "may only repeat it from the pattern"),
        ("(c, 0)", "(c, 0) with m: i32 = signed_lung(c)", "\"", "unknown helper `signed_lung`"),
        ("(c, 0)", "(c, 0) with m: i32 = signed_long(c)", "\"", "does not give 1 constants"),
        (rule, "memory.grow(0) => 0", "\"", "changes state"),
        (
            rule,
            "i32.add(i32.clz(x), 0) => i32.clz(x)",
            "\"",
            "shadowed by `i32.add(x, 0) => x` at tables/rewrites/",
        ),
    ];
    Tables::copy("rewrites").refuses("rewrites/zz_new.toml", row, &mistakes);
}

#[test]
fn a_wide_constant_cannot_stand_where_it_would_be_cut() {
    let tables = Tables::copy("wide");
    tables.refuses(
        "rewrites/zz_new.toml",
        "[[rewrite]]\ndoc = 'A sample.'\nrules = ['v128.or(v128.or(x, #c), #c) => v128.or(x, c)']\n",
        &[
            ("(x, c)'", "(x, c) with r: f64 = exact_reciprocal(c)'", "rules", "at most 8 bytes"),
            ("(x, c)'", "(x, 0x1_0000000000000000_0000000000000000)'", "rules", "not a literal of type v128"),
        ],
    );
    let cause = "only a vector register can hold";
    tables.refuses(
        "x86_64/select.toml",
        "[[values]]\nrules = ['f64.sin(a) => mov64 t, 1; to_vector64 u, t; andps out, u, v128:1']\n",
        &[("t, 1", "t, v128:1", "rules", cause), ("t, 1", "t, [v128:1]", "rules", cause)],
    );
}

#[test]
fn mistakes_in_optimizer_rows() {
    const OPTIMIZER: &str = r#"
[[optimizer]]
name = "Tidy"
passes = ["jumps"]
"#;
    Tables::copy("optimizers").refuses(
        "optimizers.toml",
        OPTIMIZER,
        &[
            ("jumps", "jump", "passes", "unknown pass `jump`"),
            ("Tidy", "jumps", "name", "duplicate pass or optimizer `jumps`"),
            ("Tidy", "Loops", "name", "`Loops` is a module or group"),
            (r#"["jumps"]"#, "[]", "name", "needs either `passes` or a `layer`"),
            (r#"passes = ["jumps"]"#, r#"layer = "mist""#, "layer", "unknown layer `mist`"),
        ],
    );
}
