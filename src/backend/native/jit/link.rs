//! Linking generated functions in memory.

use std::num::NonZeroUsize;

use rustc_hash::FxHashMap;

use super::callback::{callback, find_thread_globals};
use super::gdb::Described;
use super::image::{Piece, Reference, append, load, shared_stubs};
use super::transfer::{clean, general_registers, places};
use super::unwind::{self, Registration};
use super::{Entry, Generated, Guarded, Interop, Jit, Registers, perf_map};
use crate::air::text::print::Printer;
use crate::air::{self, Signature};
use crate::backend::Options;
use crate::backend::machine::listing;
use crate::backend::target::HOST;
use crate::base::IdVec;
use crate::catalog::{Intrinsic, Opcode};
use crate::codegen::host::Stub;
use crate::codegen::{Relocation, landings};
use crate::diag::{Code, Diagnostic, Pos, printable};
use crate::mir::Symbol;
use crate::mir::abi::Place;
use crate::runtime::{TypedEntry, call_import, exception_values, handler, new_exception, try_call_import};

/// So much code that a 32-bit distance still reaches across it, veneers included.
const MOST_BYTES: usize = 1 << 30;

impl Jit {
    /// Rust's code may lie further away than a call reaches, so each function of it gets a veneer.
    pub(super) fn link(
        module: air::Verified,
        mut functions: Vec<Generated>,
        c_addresses: FxHashMap<air::Symbol, usize>,
        has_guard_pages: bool,
        options: &Options,
    ) -> Result<Jit, Diagnostic> {
        let decls = module.module.decls.clone();
        let (stubs, size) = (shared_stubs(options)?, functions.iter().map(|it| it.code.room()).sum());
        if size > MOST_BYTES {
            return Err(Diagnostic::new(Code::Limit, "the machine code exceeds 1 GiB"));
        }
        functions.iter_mut().try_for_each(|it| it.code.reach_across(size))?;
        let (mut image, mut veneers, mut references) =
            (Vec::with_capacity(size), FxHashMap::default(), Vec::new());
        // Collected, so that a small program keeps no spare capacity.
        let mut entries: IdVec<_, _> = decls.functions.iter().map(|_| Entry::default()).collect();
        let mut thunks = FxHashMap::default();
        let starts = Vec::from_iter(functions.iter().map(|generated| append(&mut image, &generated.code)));
        for (&Generated { symbol, is_self_contained, .. }, &offset) in functions.iter().zip(&starts) {
            if let Symbol::Function(function) = symbol {
                entries[function] =
                    Entry { offset, is_self_contained, registers: registers(decls.signature_of(function)) };
            } else {
                thunks.insert(symbol, offset);
            }
        }

        let placed = || functions.iter().map(|generated| &generated.code).zip(starts.iter().copied());
        let landings = thunks.contains_key(&Symbol::Unwind).then(|| {
            let start = image.len().next_multiple_of(landings::ROW_BYTES);
            let table = landings::table(placed(), start as u32);
            image.resize(start, 0);
            image.extend(&table);
            (start as u32, table)
        });
        for (code, start) in placed() {
            for &Relocation { offset, field, symbol, addend } in &code.relocations {
                let mut veneer = |address| {
                    let make = || {
                        let code = HOST.stub(Stub::Veneer { address });
                        (append(&mut image, &code), code)
                    };
                    veneers.entry(symbol).or_insert_with(make).0
                };
                let target = match symbol {
                    Symbol::Function(function) => entries[function].offset,
                    Symbol::CEntry(function) => c_addresses
                        .get(&function.into())
                        .map_or_else(|| thunks[&symbol], |&address| veneer(address)),
                    Symbol::Callback => veneer(callback as *const () as usize),
                    Symbol::FindThreadGlobals => veneer(find_thread_globals as *const () as usize),
                    Symbol::Unwind => thunks[&symbol],
                    Symbol::Landings if let Some((start, _)) = landings => start,
                    Symbol::NewException => veneer(new_exception as *const () as usize),
                    Symbol::ExceptionValues => veneer(exception_values as *const () as usize),
                    Symbol::TryCallImport => veneer(try_call_import as *const () as usize),
                    Symbol::CallImport => veneer(call_import as *const () as usize),
                    Symbol::CallForeign => veneer(stubs.call_foreign),
                    Symbol::Handler(intrinsic) => veneer(address_of_handler(intrinsic)?),
                    _ => unreachable!("{symbol:?} exists only ahead of time"),
                };
                references.push(Reference {
                    field,
                    own: start + offset,
                    target: i64::from(target) + i64::from(addend),
                });
            }
        }

        let pieces = || {
            let own = functions.iter().zip(&starts).map(|(it, &start)| (it.symbol, &it.code, start));
            own.chain(veneers.iter().map(|(&symbol, (start, code))| (symbol, code, *start)))
        };
        let (code_bytes, calls_pointers) = (image.len(), module.used().has_opcode(Opcode::CallPtr));
        let is_registered = unwind::is_wanted(options.unwind, &functions, calls_pointers);
        let table = (is_registered || options.gdb)
            .then(|| unwind::append_table(&mut image, pieces().map(|(_, code, start)| (code, start))));
        let code = load(&mut image, &references, options)?;
        let named = || {
            let printer = Printer::new(&decls);
            Vec::from_iter(pieces().map(|(symbol, code, start)| Piece {
                name: name_of(symbol, &decls, &printer),
                code,
                start,
            }))
        };
        if options.perf_map {
            perf_map::add(code.address, &named())?;
        }
        let describe =
            |table| Described::new(&image, code.address, table, &named(), (options.source.as_ref(), &decls));
        let described = table.filter(|_| options.gdb).map(describe).transpose()?;
        // SAFETY: both are tables. The stubs are never dropped, and the code only after its registration.
        let register = |table| unsafe {
            stubs.registered.call_once(|| Registration::new(stubs.unwind_table).leak());
            Registration::new(code.address + table)
        };

        let located = placed().flat_map(|(code, start)| {
            let end = code.positions.first().map(|_| (code.code_len as u32, Pos::NONE));
            code.positions.iter().copied().chain(end).map(move |(offset, pos)| (start + offset, pos))
        });
        let maps = placed()
            .flat_map(|(code, start)| code.stack_maps.iter().map(move |(at, map)| (start + at, map.clone())));
        let stack_maps = Vec::from_iter(maps);
        let context_use = functions.iter().map(|generated| generated.context_use).max();
        let typed_entry = (thunks.remove(&Symbol::TypedEntry))
            .and_then(|offset| NonZeroUsize::new(code.address + offset as usize))
            .zip(context_use)
            .map(|(address, context_use)| TypedEntry { address, context_use });
        let is_plain =
            !calls_pointers && c_addresses.is_empty() && stack_maps.is_empty() && thunks.is_empty();
        let callbacks = thunks
            .into_iter()
            .filter(|thunk| thunk.0 != Symbol::Unwind)
            .map(|(symbol, offset)| (symbol.function(), offset));
        Ok(Jit {
            guarded: has_guard_pages.then(|| {
                Box::new(Guarded { positions: located.collect(), module, options: options.clone() })
            }),
            interop: (!is_plain).then(|| {
                Box::new(Interop { c_addresses, stack_maps, thunks: callbacks.collect(), landings })
            }),
            decls,
            _described: described.map(Box::new),
            _registration: table.filter(|_| is_registered).map(register),
            code,
            code_bytes,
            entries,
            stubs,
            typed_entry,
        })
    }
}

/// As listings name it.
fn name_of(symbol: Symbol, decls: &air::Declarations, printer: &Printer) -> String {
    let name = match symbol {
        Symbol::CEntry(function) if decls.is_import(function) => format!("<{}>", printer.function(function)),
        Symbol::Function(_) | Symbol::CEntry(_) | Symbol::Unwind => listing::name(decls, printer, symbol),
        Symbol::TypedEntry => "<enter>".to_owned(),
        _ => "<veneer>".to_owned(),
    };
    printable(&name).into_owned()
}

fn registers(signature: &Signature) -> Option<Registers> {
    if signature.params.iter().chain(&signature.results).any(|ty| ty.is_wide()) {
        return None;
    }
    let places = places(signature);
    let register = |place: &Place| if let Place::Reg(reg) = *place { Some(reg) } else { None };
    let all = |places: &[Place]| places.iter().map(register).collect::<Option<Box<[_]>>>();
    let (arguments, results, general) = (all(&places.arguments)?, all(&places.results)?, general_registers());
    Some(Registers {
        are_general: general[0].starts_with(&arguments) && general[1].starts_with(&results),
        masks: signature.results.iter().map(|&ty| clean(u64::MAX, ty)).collect(),
        arguments,
        results,
    })
}

/// The function that was generated from the intrinsic's `eval` or `run`.
fn address_of_handler(intrinsic: Intrinsic) -> Result<usize, Diagnostic> {
    handler(intrinsic).map(|handler| handler as usize).ok_or_else(|| {
        Diagnostic::new(
            Code::Unsupported,
            format!("the native backend has no rule for `{}`", intrinsic.name()),
        )
    })
}
