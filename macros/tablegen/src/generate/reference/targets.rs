//! The pages of each target's rows, and of the calling conventions.

use crate::generate::markdown::{Page, code};
use crate::model::target::abi::Abi;
use crate::model::target::idioms::IDIOMS;
use crate::model::target::registers::Registers;
use crate::model::target::{Encoder, Target};

pub fn rows(target: &Target) -> Page {
    let needs = |needs: &[usize]| {
        let features =
            target.registers.features.iter().enumerate().filter(|(index, _)| needs.contains(index));
        let doubled = needs.contains(&Registers::DOUBLED).then_some("doubled vectors");
        features.map(|(_, name)| name.as_str()).chain(doubled).collect::<Vec<_>>().join(", ")
    };
    let rows = target.rows.iter().filter(|row| !row.is_twin).map(|row| {
        let twins = row.twins.iter().map(|&(_, index)| &target.rows[index].name);
        let prefix = row.prefix.map_or(String::new(), |prefix| prefix.to_uppercase() + " ");
        let forms =
            row.forms.iter().map(|form| format!("{prefix}{}", form.codes[0].op_code().instruction_string()));
        let words = row.words.iter().map(|word| format!("{} = {}", word.syntax, word.pattern));
        let encodings = Vec::from_iter(forms.chain(words).map(code));
        [
            Vec::from_iter([&row.name].into_iter().chain(twins).map(code)).join(", "),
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
    let idioms = idioms.map(|(kind, idiom)| [code(kind.name), code(&idiom.written), kind.doc.to_owned()]);
    let mut page = Page::new(&target.facts.title, &format!("`tables/{}`", target.folder));
    if let Encoder::Words(vocabulary) = &target.encoder {
        let fields = vocabulary.kinds.iter().map(|kind| {
            let sizes = Vec::from_iter(kind.sizes.iter().map(u32::to_string));
            [code(&kind.name), sizes.join(", "), kind.takes.join(", "), kind.doc.clone()]
        });
        page = page.table("Fields", ["Field", "Sizes", "Takes", "Holds"], fields);
    }
    let feature_sets = target.registers.feature_sets.iter();
    let feature_sets =
        feature_sets.map(|it| [code(&it.name), needs(&Vec::from_iter(it.members.iter().copied()))]);
    page.table("Features and levels", ["Name", "Allows"], feature_sets)
        .table("Instruction rows", ["Row", "Operands", "Flags", "Encodings", "Needs", "Meaning"], rows)
        .table("Selection rules for values", ["Rule", "Needs"], rules(false))
        .table("Selection rules for conditions", ["Rule", "Needs"], rules(true))
        .table("Idioms", ["Idiom", "Instructions", "Meaning"], idioms)
}

pub fn conventions(targets: &[Target]) -> Page {
    let conventions = targets.iter().flat_map(|target| target.abis.iter().map(move |abi| (target, abi)));
    conventions.fold(Page::new("Calling conventions", "`tables/*/abi`"), |page, (target, abi)| {
        page.table(&format!("{}: {}", target.facts.title, abi.name), ["Fact", "Value"], facts(target, abi))
    })
}

/// The facts of a convention, without those that do not apply to it.
fn facts(target: &Target, abi: &Abi) -> impl Iterator<Item = [String; 2]> {
    let Abi { facts, arguments, results, .. } = abi;
    let names =
        |list: &[usize]| Vec::from_iter(list.iter().map(|&index| &*target.registers.names[index])).join(" ");
    let either = |holds: bool, yes: &str, no: &str| if holds { yes } else { no }.to_owned();
    let number = |number: usize| either(number > 0, &number.to_string(), "");
    let rows = [
        ("Use", facts.doc.clone()),
        ("Arguments", format!("{}; {}", names(&arguments[0]), names(&arguments[1]))),
        ("Counted", either(facts.positional, "by position", "for each class")),
        ("Results", format!("{}; {}", names(&results[0]), names(&results[1]))),
        ("Callee-saved", names(&abi.callee_saved)),
        ("Bytes preserved of a vector register", number(facts.preserved_vector_bytes.unwrap_or(0).into())),
        ("Stack arguments popped by", either(facts.callee_pops, "the callee", "the caller")),
        ("Largest struct in registers", number(facts.largest_in_registers as usize)),
        (
            "Such a struct travels",
            either(facts.largest_in_registers > 0, &abi.small_structs.replace('_', " "), ""),
        ),
        ("Other structs", either(facts.aggregates_by_reference, "by reference", "on the stack")),
        ("Most floats of a struct that takes a register for each", number(facts.homogeneous_members)),
        ("Pairs start in an even register", either(facts.even_pairs, "yes", "")),
        ("An argument that does not fit uses up the registers", either(facts.exhausts_registers, "yes", "")),
        ("Address of a result in memory", names(abi.result_address.as_slice())),
        ("Vector register for an `i128` result", names(abi.i128_result.as_slice())),
        ("Count of variadic vector arguments", names(abi.variadic_vector_count.as_slice())),
        ("Variadic floats also in general registers", either(facts.variadic_floats_in_general, "yes", "")),
        ("Shadow space", number(facts.shadow_space as usize)),
        ("Red zone", number(facts.red_zone as usize)),
        ("Stack alignment", facts.stack_alignment.to_string()),
        ("Probe interval", facts.probe_interval.to_string()),
    ];
    rows.into_iter().filter(|(_, value)| !value.is_empty()).map(|(fact, value)| [fact.to_owned(), value])
}
