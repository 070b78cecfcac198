//! A target's calling conventions.

use super::registers::Registers;
use crate::error::{Checked, Locate, Result};
use crate::model::choice;
use crate::schema::Text;
use crate::schema::target::AbiTable;
use crate::table::Table;

pub struct Abi {
    pub name: String,
    pub facts: AbiTable,
    /// General registers, and then vector ones.
    pub arguments: [Vec<usize>; 2],
    pub results: [Vec<usize>; 2],
    pub callee_saved: Vec<usize>,
    pub small_structs: &'static str,
    pub result_address: Option<usize>,
    pub i128_result: Option<usize>,
    pub variadic_vector_count: Option<usize>,
}

pub(super) fn load(table: &Table, registers: &Registers) -> Result<Abi> {
    let facts: AbiTable = table.parse()?;
    let list = |names: &[Text], is_vector: Option<bool>| {
        let mut found = Vec::new();
        for name in names {
            let index = registers.find(name.get_ref()).at(&table.at(name))?;
            if found.contains(&index)
                || registers.unallocated().any(|special| special == index)
                || is_vector == Some(index < registers.general)
            {
                return Err(table
                    .at(name)
                    .error(format!("`{}` is repeated, or does not belong in this list", name.get_ref())));
            }
            found.push(index);
        }
        Ok(found)
    };
    let arguments =
        [list(&facts.general_arguments, Some(false))?, list(&facts.vector_arguments, Some(true))?];
    let results = [list(&facts.general_results, Some(false))?, list(&facts.vector_results, Some(true))?];
    let callee_saved = list(&facts.callee_saved, None)?;
    let passes_value = |register| arguments.iter().chain(&results).any(|list| list.contains(register));
    if let Some(both) = callee_saved.iter().position(passes_value) {
        return Err(table.at(&facts.callee_saved[both]).error("a callee-saved register cannot pass a value"));
    }
    if let Some(&lost) =
        [registers.context, registers.memory_base].iter().find(|it| !callee_saved.contains(it))
    {
        let at = facts.callee_saved.first().map_or(table.location(0), |first| table.at(first));
        let name = &registers.names[lost];
        return Err(at.error(format!("`{name}` must be callee-saved: generated code keeps its state there")));
    }
    let i128_result = list(facts.i128_result.as_slice(), Some(true))?.pop();
    let variadic_vector_count = list(facts.variadic_vector_count.as_slice(), Some(false))?.pop();
    let result_address = list(facts.result_address.as_slice(), Some(false))?.pop();
    let ways = ["by_class", "as_words", "as_integer"];
    let small_structs =
        choice(table, "way to pass a struct", &facts.small_structs, &ways)?.unwrap_or(ways[0]);
    Ok(Abi {
        small_structs,
        result_address,
        name: table.stem().to_owned(),
        facts,
        arguments,
        results,
        callee_saved,
        i128_result,
        variadic_vector_count,
    })
}

/// Rust calls a function that has no stack argument by the host's convention with no stub between.
pub(super) fn check_direct_entry(program: &Abi, host: &Abi) -> Checked<()> {
    let classes = || 0..program.arguments.len();
    let conditions = [
        (
            "take its arguments where the host puts them",
            classes().all(|class| host.arguments[class].starts_with(&program.arguments[class]))
                && program.facts.positional == host.facts.positional,
        ),
        (
            "leave its results where the host looks for them",
            classes().all(|class| host.results[class].starts_with(&program.results[class])),
        ),
        (
            "preserve what the host's callees do",
            host.callee_saved.iter().all(|register| program.callee_saved.contains(register))
                && program.facts.preserved_vector_bytes.unwrap_or(u8::MAX)
                    >= host.facts.preserved_vector_bytes.unwrap_or(u8::MAX),
        ),
        (
            "need no more alignment of the stack than the host gives",
            program.facts.stack_alignment <= host.facts.stack_alignment,
        ),
    ];
    let Some((duty, _)) = conditions.iter().find(|condition| !condition.1) else { return Ok(()) };
    Err(format!("for direct entry from `{}`, the convention `{}` must {duty}", host.name, program.name))
}
