//! A target's calling conventions.

use super::registers::Registers;
use crate::error::{Checked, Locate, Result, refuse_at};
use crate::model::names;
use crate::model::types::Class::{self, General, Vector};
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

impl Abi {
    /// How many low bytes of a callee-saved vector register are preserved.
    pub fn preserved_vector_bytes(&self) -> u8 {
        self.facts.preserved_vector_bytes.unwrap_or(u8::MAX)
    }
}

pub(super) fn load(table: &Table, registers: &Registers) -> Result<Abi> {
    let facts: AbiTable = table.parse()?;
    names::check(table.stem()).at(&table.start())?;
    let list = |names: &[Text], class: Option<Class>| {
        let mut found = Vec::new();
        for name in names {
            let index = table.read(name, |name| registers.find(name))?;
            if found.contains(&index)
                || registers.unallocated().any(|special| special == index)
                || class.is_some_and(|class| class != registers.class_of(index))
            {
                refuse_at!(table.at(name), "`{}` is repeated, or does not belong in this list", name);
            }
            found.push(index);
        }
        Ok(found)
    };
    let arguments =
        [list(&facts.general_arguments, Some(General))?, list(&facts.vector_arguments, Some(Vector))?];
    let results = [list(&facts.general_results, Some(General))?, list(&facts.vector_results, Some(Vector))?];
    let callee_saved = list(&facts.callee_saved, None)?;
    let passes_value = |register| arguments.iter().chain(&results).any(|list| list.contains(register));
    if let Some(both) = callee_saved.iter().position(passes_value) {
        refuse_at!(table.at(&facts.callee_saved[both]), "a callee-saved register cannot pass a value");
    }
    if let Some(&lost) =
        [registers.context, registers.memory_base].iter().find(|it| !callee_saved.contains(it))
    {
        let at = facts.callee_saved.first().map_or(table.start(), |first| table.at(first));
        let name = &registers.names[lost];
        refuse_at!(at, "`{name}` must be callee-saved: generated code keeps its state there");
    }
    let i128_result = list(facts.i128_result.as_slice(), Some(Vector))?.pop();
    let variadic_vector_count = list(facts.variadic_vector_count.as_slice(), Some(General))?.pop();
    let result_address = list(facts.result_address.as_slice(), Some(General))?.pop();
    let ways = ["by_class", "as_words", "as_integer"];
    let small_structs = table.choice("way to pass a struct", &facts.small_structs, &ways)?.unwrap_or(ways[0]);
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

/// Rust enters a function that has no stack argument directly, by the host's convention. The program's must allow that.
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
                && program.preserved_vector_bytes() >= host.preserved_vector_bytes(),
        ),
        (
            "need no more alignment of the stack than the host gives",
            program.facts.stack_alignment <= host.facts.stack_alignment,
        ),
    ];
    let Some((duty, _)) = conditions.iter().find(|(_, is_met)| !is_met) else { return Ok(()) };
    Err(format!("for direct entry from `{}`, the convention `{}` must {duty}", host.name, program.name))
}
