//! What a program becomes: which kind of file, and the parts that it is made of.

use super::linker::{Linker, Part, addressed};
use super::rows::Rows;
use super::unit::{Content, ItemId, POINTER, Unit};
use super::{Build, Product, Target, features, initialize, needs, runtime};
use crate::air::{Linkage, PROCESS_ENTRY, Verified};
use crate::backend::lowering::{Carrier, drop_idle_handlers, for_machine};
use crate::diag::{Code, Diagnostic, Pos};
use crate::mir::Symbol;

pub(super) fn link(build: Build, target: &Target) -> Result<(Unit, Product), Diagnostic> {
    let rows = Rows::new(target, features::chosen(target, &build.options)?);
    // What is refused must not depend on what optimization has removed.
    lowered(build.given().clone(), target)?;
    if !target.is_executable() {
        return Ok((unit(build, &rows, Product::Object)?, Product::Object));
    }
    check_bindings(&build)?;
    if needs::survey(build.given(), &rows, Product::Static)?.is_empty() {
        let unit = unit(build.clone(), &rows, Product::Static)?;
        // A stage may have brought in C.
        if !unit.has_imports() {
            return Ok((unit, Product::Static));
        }
    }
    Ok((unit(build, &rows, Product::Linked)?, Product::Linked))
}

/// Compiles the program, and the driver if it gets one, and keeps what the file's roots lead to.
fn unit(mut build: Build, rows: &Rows, product: Product) -> Result<Unit, Diagnostic> {
    let (target, given) = (rows.target, build.given.clone());
    let needs = if product == Product::Static { Vec::new() } else { needs::survey(&given, rows, product)? };
    if build.options.optimize {
        build.module = drop_idle_handlers(build.module)?;
    }
    build.module = lowered(needs::make_compilable(build.module, rows, product)?, target)?;
    if product == Product::Object {
        build.module = initialize::on_first_call(build.module)?;
    }
    let entry = if product == Product::Object { None } else { build.declarations().entry()? };
    let roots = needs::roots(build.declarations(), target, product)?;
    let decls = build.module.module.decls_mut();
    if let Some(main) = decls.main {
        let main = &mut decls.functions[main];
        (main.name, main.linkage) = (format!("{}_program", target.prefix), Linkage::Export);
    }

    let (decls, mut linker) = (build.declarations(), Linker::new(&build, rows, product));
    linker.compile(Part::Program, &build.module)?;
    let program = match entry.or(decls.main) {
        Some(main) => Some(linker.item(Part::Program, Symbol::CEntry(main), Pos::NONE)?),
        None => None,
    };
    let roots = roots.into_iter().map(addressed);
    let bindings = build.values.entries().filter(|(_, value)| product == Product::Object && value.is_some());
    // The handler is checked even if optimization has left no trap.
    let trap_handler = target.trap_handler.as_ref().map(|_| Symbol::TrapHandler);
    for symbol in roots.chain(bindings.map(|it| Symbol::Binding(it.0))).chain(trap_handler) {
        linker.item(Part::Program, symbol, Pos::NONE)?;
    }
    let mut imports = Vec::new();
    // No word of data can refer to a thread global.
    for need in needs.iter().filter(|need| !need.is_per_thread) {
        imports.push(linker.unit.import(need.name, need.pos)?);
    }
    if product == Product::Linked {
        require(&mut linker.unit, &imports);
    }

    let starts = [PROCESS_ENTRY, runtime::START];
    let has_main =
        decls.functions().any(|(_, name, linkage)| starts.contains(&name) && linkage != Linkage::Private);
    if target.is_executable() || program.is_some() && !has_main && target.has_system_abi() {
        linker.compile(Part::Driver, &runtime::driver(&build, entry, target, product)?)?;
        link_driver(&mut linker, program, target, product)?;
    }
    linker.finish()
}

/// Supplies the driver's imports, and adds the entries by which C or Linux starts it.
fn link_driver(
    linker: &mut Linker,
    program: Option<ItemId>,
    target: &Target,
    product: Product,
) -> Result<(), Diagnostic> {
    if let Some(item) = program {
        linker.supply("program", item);
    }
    if !target.is_for_windows() {
        let syscall = runtime::add_syscall(&mut linker.unit);
        linker.supply("syscall", syscall);
    }
    if target.has_weak_main() {
        linker.export(Part::Driver, PROCESS_ENTRY)?;
    }
    linker.export(Part::Driver, "_main")?;
    if product == Product::Static
        && let Some(start) = linker.export(Part::Driver, runtime::START)?
    {
        runtime::add_entry(&mut linker.unit, start);
    }
    Ok(())
}

fn lowered(module: Verified, target: &Target) -> Result<Verified, Diagnostic> {
    let abi = target.processor.isa().target.abi(target.abi()?);
    for_machine(module, abi, Carrier::Globals, target.stack_maps)
}

/// Refers to each import, so that the system's linker must find it even if optimization has removed its uses.
fn require(unit: &mut Unit, imports: &[ItemId]) {
    let table = unit.add_local("airloom.imports", Content::constant(vec![0; imports.len() * POINTER]));
    for (index, &import) in imports.iter().enumerate() {
        unit.point(table, index * POINTER, import, 0);
    }
}

fn check_bindings(build: &Build) -> Result<(), Diagnostic> {
    let unset = build.declarations().bindings().zip(build.values.iter()).find(|(_, value)| value.is_none());
    let Some(((name, ty), _)) = unset else { return Ok(()) };
    Err(Diagnostic::new(Code::Argument, format!("the binding `{name}: {ty}` has no value")))
}
