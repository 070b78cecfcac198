//! Where the imports of a trusted program find C's functions and variables.

use std::sync::Arc;
use std::{fmt, io};

use rustc_hash::FxHashMap;

use crate::air::{Declarations, Linkage, Symbol};
use crate::runtime::os;

type Find = dyn Fn(&str) -> Option<Definition> + Send + Sync;

#[derive(Clone, Copy)]
struct Definition {
    address: usize,
    /// Whether the library defines it itself, and does not get it from a library that it needs, such as C's.
    is_own: bool,
}

/// Addresses by name. Only `compile_trusted` asks it; an import that it lacks is left to the host.
#[derive(Clone)]
pub struct CLibrary(Arc<Find>);

impl CLibrary {
    /// A library of whatever `find` gives.
    pub fn new(find: impl Fn(&str) -> Option<usize> + Send + Sync + 'static) -> CLibrary {
        CLibrary(Arc::new(move |name| Some(Definition { address: find(name)?, is_own: true })))
    }

    /// All that this process has loaded, the C library included.
    pub fn of_process() -> CLibrary {
        CLibrary::new(|name| os::SharedLibrary::PROCESS.find(name))
    }

    /// A shared library and those that it needs. They stay loaded for good.
    ///
    /// # Safety
    /// Their initializers run, and can do anything.
    pub unsafe fn open(path: &std::path::Path) -> io::Result<CLibrary> {
        // SAFETY: the caller's promise is the same.
        let library = unsafe { os::SharedLibrary::open(path) }?;
        Ok(CLibrary(Arc::new(move |name| {
            let address = library.find(name)?;
            Some(Definition { address, is_own: library.holds(address) })
        })))
    }

    /// Looks in `other` for what this one lacks. As in a linker, what either defines itself comes before what the
    /// libraries that they need do.
    pub fn or(self, other: CLibrary) -> CLibrary {
        CLibrary(Arc::new(move |name| match self.0(name) {
            None => other.0(name),
            Some(own) if own.is_own => Some(own),
            Some(inherited) => Some(other.0(name).filter(|it| it.is_own).unwrap_or(inherited)),
        }))
    }

    /// The same, but for these names.
    pub(crate) fn without(self, names: Vec<String>) -> CLibrary {
        CLibrary(Arc::new(move |name| self.0(name).filter(|_| names.iter().all(|it| it != name))))
    }

    /// Writes out what C's streams have buffered. Call it before printing after a program that may have.
    pub fn flush_streams() -> io::Result<()> {
        os::flush_c_streams()
    }

    /// The address of each import that it has.
    pub(super) fn resolve(&self, decls: &Declarations) -> FxHashMap<Symbol, usize> {
        let functions = decls.functions.entries().map(|(id, it)| (id.into(), &it.name, it.linkage));
        let globals = decls.globals.entries().map(|(id, it)| (id.into(), &it.name, it.linkage));
        let data = decls.data.entries().map(|(id, it)| (id.into(), &it.name, it.linkage));
        let imports =
            functions.chain(globals).chain(data).filter(|&(.., linkage)| linkage == Linkage::Import);
        imports.filter_map(|(symbol, name, _)| Some((symbol, self.0(name)?.address))).collect()
    }
}

impl fmt::Debug for CLibrary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("CLibrary").finish_non_exhaustive()
    }
}
