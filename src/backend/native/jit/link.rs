//! Linking generated functions in memory.

use std::num::NonZeroUsize;

use rustc_hash::FxHashMap;

use super::callback::{callback, find_thread_globals};
use super::image::CodeImage;
use super::stubs::Stubs;
use super::transfer::{clean, general_registers, places};
use super::unwind::{self, Registration};
use super::{Entry, Generated, Guarded, Interop, Jit, Landings, Registers};
use crate::air::text::print::Printer;
use crate::air::{self, Declarations, FunctionId, Signature};
use crate::backend::Options;
use crate::backend::linking::{MOST_LINKED_BYTES, Placed};
use crate::backend::machine::listing;
use crate::backend::target::HOST;
use crate::base::IdVec;
use crate::catalog::{Intrinsic, Opcode};
use crate::codegen::host::Stub;
use crate::codegen::landings;
use crate::diag::{Code, Diagnostic, Pos, printable};
use crate::mir::Symbol;
use crate::mir::abi::Place;
use crate::runtime::{
    StackMap, TypedEntry, call_import, exception_values, handler, new_exception, try_call_import,
};

impl Jit {
    pub(super) fn link(
        module: air::Verified,
        mut functions: Vec<Generated>,
        c_addresses: FxHashMap<air::Symbol, usize>,
        has_guard_pages: bool,
        options: &Options,
    ) -> Result<Jit, Diagnostic> {
        let (decls, stubs) = (module.module.decls.clone(), Stubs::shared(options)?);
        let mut linker = Linker::lay_out(&decls, &mut functions)?;
        for Generated { code, start, .. } in &functions {
            for relocation in &code.relocations {
                let target = linker.resolve(relocation.symbol, &c_addresses, stubs)?;
                linker.image.refer(*start, relocation, target);
            }
        }
        let Linker { mut image, entries, mut thunks, veneers, landings } = linker;
        let all_code = || functions.iter().chain(veneers.values());

        let (code_bytes, calls_pointers) = (image.size(), module.used().has_opcode(Opcode::CallPtr));
        let is_registered = unwind::is_wanted(options.unwind, &functions, calls_pointers);
        if is_registered || options.gdb {
            image.append_frames(all_code().map(|it| (&it.code, it.start)));
        }
        let code = image.load(options)?;
        let described = image.announce(&code, || named(all_code(), &decls), &decls, options)?;

        let typed_entry = thunks.remove(&Symbol::TypedEntry).and_then(|offset| {
            let context_use = functions.iter().map(|generated| generated.context_use).max()?;
            Some(TypedEntry { address: NonZeroUsize::new(code.address + offset as usize)?, context_use })
        });
        let stack_maps = stack_maps(&functions);
        let is_plain =
            !calls_pointers && c_addresses.is_empty() && stack_maps.is_empty() && thunks.is_empty();
        let interop = (!is_plain).then(|| {
            thunks.remove(&Symbol::Unwind);
            let thunks = thunks.into_iter().map(|(symbol, offset)| (symbol.function(), offset)).collect();
            Box::new(Interop { c_addresses, stack_maps, thunks, landings })
        });
        let guarded = has_guard_pages.then(|| {
            Box::new(Guarded { positions: positions(&functions), module, options: options.clone() })
        });
        let registration = image.frames.filter(|_| is_registered).map(|frames| {
            stubs.register();
            // SAFETY: this is the image's unwind data, and a `Jit` drops its registration before its code.
            unsafe { Registration::new(code.address + frames) }
        });
        Ok(Jit {
            decls,
            _described: described.map(Box::new),
            _registration: registration,
            code,
            code_bytes,
            entries,
            stubs,
            typed_entry,
            guarded,
            interop,
        })
    }
}

/// An image, and the offset of each symbol in it.
struct Linker {
    image: CodeImage,
    entries: IdVec<FunctionId, Entry>,
    /// All generated code but the functions' own.
    thunks: FxHashMap<Symbol, u32>,
    /// Jumps to what lies outside the image, and so perhaps further away than a call reaches.
    veneers: FxHashMap<Symbol, Generated>,
    landings: Option<Landings>,
}

impl Linker {
    /// Gives each function its `start`. The table of landings follows them, if they need one.
    fn lay_out(decls: &Declarations, functions: &mut [Generated]) -> Result<Linker, Diagnostic> {
        let size: usize = functions.iter().map(|it| it.code.room()).sum();
        if size as u64 > MOST_LINKED_BYTES {
            return Err(Diagnostic::new(Code::Limit, "the machine code exceeds 1 GiB"));
        }
        let (mut image, mut thunks) = (CodeImage::with_capacity(size), FxHashMap::default());
        // Collected, so that a small program keeps no spare capacity.
        let mut entries: IdVec<_, _> = decls.functions.iter().map(|_| Entry::default()).collect();
        for generated in &mut *functions {
            generated.code.reach_across(size)?;
            generated.start = image.append(&generated.code);
            let Generated { symbol, start: offset, is_self_contained, .. } = *generated;
            if let Symbol::Function(function) = symbol {
                entries[function] =
                    Entry { offset, is_self_contained, registers: registers(decls.signature_of(function)) };
            } else {
                thunks.insert(symbol, offset);
            }
        }
        let landings = thunks.contains_key(&Symbol::Unwind).then(|| {
            let start = image.size().next_multiple_of(landings::ROW_BYTES);
            let table = landings::table(functions.iter().map(|it| (&it.code, it.start)), start as u32);
            image.append_table(start, &table);
            Landings { offset: start as u32, table }
        });
        Ok(Linker { image, entries, thunks, veneers: FxHashMap::default(), landings })
    }

    /// The offset of a symbol, or of its veneer.
    fn resolve(
        &mut self,
        symbol: Symbol,
        c_addresses: &FxHashMap<air::Symbol, usize>,
        stubs: &Stubs,
    ) -> Result<u32, Diagnostic> {
        let address = match symbol {
            Symbol::Function(function) => return Ok(self.entries[function].offset),
            Symbol::Landings if let Some(landings) = &self.landings => return Ok(landings.offset),
            Symbol::CEntry(function) if let Some(&address) = c_addresses.get(&function.into()) => address,
            Symbol::CEntry(_) | Symbol::Unwind => return Ok(self.thunks[&symbol]),
            Symbol::Callback => callback as *const () as usize,
            Symbol::FindThreadGlobals => find_thread_globals as *const () as usize,
            Symbol::NewException => new_exception as *const () as usize,
            Symbol::ExceptionValues => exception_values as *const () as usize,
            Symbol::TryCallImport => try_call_import as *const () as usize,
            Symbol::CallImport => call_import as *const () as usize,
            Symbol::CallForeign => stubs.call_foreign,
            Symbol::Handler(intrinsic) => address_of_handler(intrinsic)?,
            _ => unreachable!("{symbol:?} exists only ahead of time"),
        };
        let veneer = self.veneers.entry(symbol).or_insert_with(|| {
            let code = (HOST.stub)(Stub::Veneer { address });
            Generated { start: self.image.append(&code), ..Generated::by_hand(symbol, code) }
        });
        Ok(veneer.start)
    }
}

/// Each offset in the image at which the source position changes.
fn positions(functions: &[Generated]) -> Box<[(u32, Pos)]> {
    let mut positions = Vec::new();
    for Generated { code, start, .. } in functions.iter().filter(|it| !it.code.positions.is_empty()) {
        positions.extend(code.positions.iter().map(|&(offset, pos)| (start + offset, pos)));
        positions.push((start + code.code_len as u32, Pos::NONE));
    }
    positions.into()
}

/// The stack maps of all functions, by their offsets in the image.
fn stack_maps(functions: &[Generated]) -> Vec<(u32, StackMap)> {
    let mut maps = Vec::new();
    for Generated { code, start, .. } in functions {
        maps.extend(code.stack_maps.iter().map(|(offset, map)| (start + offset, map.clone())));
    }
    maps
}

/// The code under the names that listings give it.
fn named<'a>(all_code: impl Iterator<Item = &'a Generated>, decls: &Declarations) -> Vec<Placed<'a>> {
    let printer = Printer::new(decls);
    let place = |&Generated { symbol, ref code, start, .. }: &'a Generated| {
        let name = match symbol {
            Symbol::CEntry(function) if decls.is_import(function) => {
                format!("<{}>", printer.function(function))
            }
            Symbol::Function(_) | Symbol::CEntry(_) | Symbol::Unwind => {
                listing::name(decls, &printer, symbol)
            }
            Symbol::TypedEntry => "<enter>".to_owned(),
            _ => "<veneer>".to_owned(),
        };
        Placed { name: printable(&name).into_owned().into(), is_external: true, code, start: start as usize }
    };
    all_code.map(place).collect()
}

/// Where a function's arguments and results travel, if each is a word in a register.
fn registers(signature: &Signature) -> Option<Registers> {
    if signature.params.iter().chain(&signature.results).any(|ty| ty.is_wide()) {
        return None;
    }
    let places = places(signature);
    let register = |place: &Place| if let Place::Reg(reg) = *place { Some(reg) } else { None };
    let all = |places: &[Place]| places.iter().map(register).collect::<Option<Box<[_]>>>();
    let (arguments, results) = (all(&places.arguments)?, all(&places.results)?);
    let [general_arguments, general_results] = general_registers();
    Some(Registers {
        are_general: general_arguments.starts_with(&arguments) && general_results.starts_with(&results),
        masks: signature.results.iter().map(|&ty| clean(u64::MAX, ty)).collect(),
        arguments,
        results,
    })
}

/// The function that was generated from the intrinsic's `eval` or `run`.
fn address_of_handler(intrinsic: Intrinsic) -> Result<usize, Diagnostic> {
    handler(intrinsic).map(|handler| handler as usize).ok_or_else(|| {
        let message = format!("the native backend has no rule for `{}`", intrinsic.name());
        Diagnostic::new(Code::Unsupported, message)
    })
}
