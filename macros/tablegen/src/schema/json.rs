//! The JSON Schemas in `docs/reference/schemas` are those of the rows' own types, and editors are told of each.

use std::path::Path;
use std::{env, fs};

use schemars::generate::SchemaSettings;

use super::{
    catalog::*, cil::*, interpreter::*, optimizers::*, rewrites::*, target::*, types::*, wasm::*, wist::*,
};

macro_rules! schemas {
    ($($name:literal: $table:ty),* $(,)?) => {
        [$(($name, SchemaSettings::draft07().into_generator().into_root_schema_for::<$table>())),*]
    };
}

#[test]
fn the_json_schemas_are_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let editors = fs::read_to_string(root.join(".taplo.toml")).unwrap();
    let schemas = schemas! {
        "abi": AbiTable, "cil": CilTable, "diagnostics": DiagnosticTable, "fields": FieldTable,
        "instructions": InstructionTable, "interpreter": InterpreterTable, "intrinsics": IntrinsicTable,
        "opcodes": OpcodeTable, "optimizers": OptimizerTable, "registers": RegisterTable, "rewrites": RewriteTable,
        "select": SelectTable, "ssa": SsaTable, "target": TargetTable, "traps": TrapTable, "types": TypeTable,
        "wasm": WasmTable, "wist": WistTable,
    };
    for (name, schema) in schemas {
        let definitions =
            schema.get("definitions").and_then(|it| it.as_object()).into_iter().flat_map(|it| it.values());
        for row in definitions.chain([schema.as_value()]) {
            for (key, property) in row["properties"].as_object().into_iter().flatten() {
                let is_described = property["description"].as_str().is_some_and(|text| !text.is_empty());
                assert!(is_described, "the key `{key}` of {name} needs a doc comment, which editors show");
            }
        }
        let file = format!("docs/reference/schemas/{name}.json");
        let text = format!("{:#}\n", schema.as_value());
        if env::var_os("AIRLOOM_BLESS").is_some() {
            fs::write(root.join(&file), &text).unwrap();
        }
        let found = fs::read_to_string(root.join(&file)).unwrap_or_default().replace("\r\n", "\n");
        assert!(found == text, "{file} is stale; run `AIRLOOM_BLESS=1 cargo test --lib schemas`");
        assert!(editors.contains(&file), ".taplo.toml has no rule for {file}");
    }
}
