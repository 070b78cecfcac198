//! The reference pages of a target.

use super::reference::{Page, code};
use crate::model::target::Target;
use crate::model::target::abi::Abi;
use crate::model::target::idioms::IDIOMS;

pub fn rows_page(target: &Target) -> Page {
    let needs = |needs: &[usize]| {
        let features =
            target.registers.features.iter().enumerate().filter(|(index, _)| needs.contains(index));
        features.map(|(_, name)| name.as_str()).collect::<Vec<_>>().join(", ")
    };
    let rows = target.rows.iter().map(|row| {
        let prefix = row.prefix.map_or(String::new(), |prefix| prefix.to_uppercase() + " ");
        let encodings: Vec<_> = row
            .forms
            .iter()
            .map(|form| code(format!("{prefix}{}", form.codes[0].op_code().instruction_string())))
            .collect();
        [
            code(&row.name),
            code(&row.written),
            row.flags.replace("none", ""),
            encodings.join(", "),
            needs(&row.needs),
            row.doc.clone(),
        ]
    });
    let rules = |conditions| {
        let rules = target.rules.iter().filter(move |rule| rule.is_condition() == conditions);
        rules.map(move |rule| [code(&rule.written), needs(&rule.needs)])
    };
    let idioms = IDIOMS.iter().zip(&target.idioms);
    let idioms =
        idioms.map(|(&(name, .., meaning), idiom)| [code(name), code(&idiom.written), meaning.to_owned()]);
    Page::new("x86-64", "`tables/x86_64`")
        .table("Instruction rows", ["Row", "Operands", "Flags", "Encodings", "Needs", "Meaning"], rows)
        .table("Selection rules for values", ["Rule", "Needs"], rules(false))
        .table("Selection rules for conditions", ["Rule", "Needs"], rules(true))
        .table("Idioms", ["Idiom", "Instructions", "Meaning"], idioms)
}

pub fn abi_page(target: &Target) -> Page {
    target.abis.iter().fold(
        Page::new("Calling conventions", "`tables/x86_64/abi`"),
        |page, Abi { name, facts, arguments, results, callee_saved, i128_result, variadic_vector_count }| {
            let names = |list: &[usize]| {
                list.iter().map(|&index| target.registers.names[index].as_str()).collect::<Vec<_>>().join(" ")
            };
            let rows = [
                ("Use", facts.doc.clone()),
                ("Arguments", format!("{}; {}", names(&arguments[0]), names(&arguments[1]))),
                ("Counted", if facts.positional { "by position" } else { "for each class" }.into()),
                ("Results", format!("{}; {}", names(&results[0]), names(&results[1]))),
                ("Callee-saved", names(callee_saved)),
                (
                    "Stack arguments popped by",
                    if facts.callee_pops { "the callee" } else { "the caller" }.into(),
                ),
                ("Largest struct in registers", facts.largest_in_registers.to_string()),
                (
                    "Other structs",
                    if facts.aggregates_by_reference { "by reference" } else { "on the stack" }.into(),
                ),
                ("Vector register for an `i128` result", names(i128_result.as_slice())),
                ("Count of variadic vector arguments", names(variadic_vector_count.as_slice())),
                ("Variadic floats also in general registers", facts.variadic_floats_in_general.to_string()),
                ("Shadow space", facts.shadow_space.to_string()),
                ("Red zone", facts.red_zone.to_string()),
                ("Stack alignment", facts.stack_alignment.to_string()),
                ("Probe interval", facts.probe_interval.to_string()),
            ];
            page.table(name, ["Fact", "Value"], rows.map(|(fact, value)| [fact.to_owned(), value]))
        },
    )
}
