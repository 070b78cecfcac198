//! What a program becomes: which of its parts a file starts from, and what is refused before compiling.

use super::linker::{Linker, Part};
use super::unit::Unit;
use super::{Build, Format, NAME, Output, Target, capabilities, initialize, runtime};
use crate::air::{Linkage, PROCESS_ENTRY, Verified};
use crate::backend::check_support;
use crate::catalog::Regions;
use crate::diag::{Code, Diagnostic, Pos};
use crate::mir::Symbol;

pub(super) fn link(mut build: Build, target: &Target) -> Result<Unit, Diagnostic> {
    check_support(&build.module, NAME, &capabilities())?;
    check_state(&build.module)?;
    let mut entry = None;
    if target.is_executable() {
        check_bindings(&build)?;
        entry = build.declarations().entry()?;
    } else {
        build.module = initialize::on_first_call(build.module)?;
    }
    let decls = build.module.module.decls_mut();
    if let Some(main) = decls.main {
        let main = &mut decls.functions[main];
        (main.name, main.linkage) = (format!("{}_program", target.prefix), Linkage::Export);
    }

    let (decls, mut linker) = (build.declarations(), Linker::new(&build, target));
    linker.compile(Part::Program, &build.module)?;
    let program = entry
        .or(decls.main)
        .map(|main| linker.item(Part::Program, Symbol::CEntry(main), Pos::NONE))
        .transpose()?;
    if !target.is_executable() {
        // Private functions stay too, for debuggers.
        let functions = decls.functions.ids().filter(|&it| !decls.is_import(it)).map(Symbol::CEntry);
        let globals = decls.globals.entries().filter(|(_, it)| it.linkage == Linkage::Export);
        let data = decls.data.entries().filter(|(_, it)| it.linkage == Linkage::Export);
        let bindings = build.values.entries().filter(|(_, value)| value.is_some());
        let roots = (functions.chain(globals.map(|it| Symbol::Global(it.0))))
            .chain(data.map(|it| Symbol::Data(it.0)))
            .chain(bindings.map(|it| Symbol::Binding(it.0)));
        for symbol in roots {
            linker.item(Part::Program, symbol, Pos::NONE)?;
        }
    }

    let starts = [PROCESS_ENTRY, runtime::START];
    let has_main =
        decls.functions().any(|(_, name, linkage)| starts.contains(&name) && linkage != Linkage::Private);
    if target.is_executable() || program.is_some() && !has_main && target.has_system_abi() {
        linker.compile(Part::Driver, &runtime::driver(&build, entry, target)?)?;
        program.into_iter().for_each(|item| linker.supply("program", item));
        if !matches!(target.output, Output::Object(Format::Coff, _)) {
            let syscall = runtime::add_syscall(&mut linker.unit);
            linker.supply("syscall", syscall);
        }
        if target.has_weak_main() {
            linker.export(Part::Driver, "main")?;
        }
        linker.export(Part::Driver, "_main")?;
    }
    if target.is_executable() {
        let start = linker.export(Part::Driver, runtime::START)?;
        start.into_iter().for_each(|start| runtime::add_entry(&mut linker.unit, start));
    }
    linker.finish()
}

/// Refuses the state that only an execution context holds.
fn check_state(Verified { module, .. }: &Verified) -> Result<(), Diagnostic> {
    let refuse = |what: &str, lacking: &str, pos| {
        let message = format!("{what} cannot be compiled ahead of time, where there is no {lacking}");
        Err(Diagnostic::new(Code::AheadOfTime, message).at(pos).hint("`run` can run it".to_owned()))
    };
    let regions =
        [(Regions::MEMORY, "sandboxed memory"), (Regions::TABLES, "table"), (Regions::BUDGET, "budget")];
    for inst in module.bodies.iter().flat_map(|body| &body.code) {
        let Some(effects) = inst.intrinsic().map(|intrinsic| intrinsic.info().effects) else { continue };
        let touched = effects.reads.with(effects.writes);
        // A row that may touch anything is judged by whether it has code.
        if let Some((_, lacking)) =
            regions.iter().find(|it| touched.overlaps(it.0) && touched != Regions::ALL)
        {
            return refuse(&format!("`{}`", inst.name()), lacking, inst.pos);
        }
    }
    let memory = module.decls.memory.iter().map(|it| (it, regions[0].1));
    let mut storage = memory.chain(module.decls.tables.iter().map(|it| (it, regions[1].1)));
    match storage.find(|(it, _)| it.linkage != Linkage::Private) {
        Some((shared, lacking)) => refuse(&format!("`{}`", shared.name), lacking, shared.pos),
        None => Ok(()),
    }
}

fn check_bindings(build: &Build) -> Result<(), Diagnostic> {
    let unset = build.declarations().bindings().zip(build.values.iter()).find(|(_, value)| value.is_none());
    let Some(((name, ty), _)) = unset else { return Ok(()) };
    Err(Diagnostic::new(Code::Argument, format!("the binding `{name}: {ty}` has no value")))
}
