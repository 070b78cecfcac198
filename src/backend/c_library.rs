//! Where the imports of a trusted program find C's functions and variables.

use std::sync::Arc;
use std::{fmt, io};

use rustc_hash::FxHashMap;

use crate::air::{Declarations, Linkage, Symbol};
use crate::runtime::os;

type Find = dyn Fn(&str) -> Option<usize> + Send + Sync;

/// Addresses by name. Only `compile_trusted` asks it; an import that it lacks is left to the host.
#[derive(Clone)]
pub struct CLibrary(Arc<Find>);

impl CLibrary {
    /// A library of whatever `find` gives.
    pub fn new(find: impl Fn(&str) -> Option<usize> + Send + Sync + 'static) -> CLibrary {
        CLibrary(Arc::new(find))
    }

    /// All that this process has loaded, the C library included.
    pub fn of_process() -> CLibrary {
        CLibrary::new(os::c_symbol)
    }

    /// Adds a shared library to [`CLibrary::of_process`], for good.
    ///
    /// # Safety
    /// Its initializers run, and can do anything.
    pub unsafe fn load(path: &std::path::Path) -> io::Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { os::load_c_library(path) }
    }

    /// Writes out what C's streams have buffered. Call it before printing after a program that may have.
    pub fn flush_streams() {
        os::flush_c_streams();
    }

    /// The imports that it has.
    pub(super) fn resolve(&self, decls: &Declarations) -> FxHashMap<Symbol, usize> {
        let functions = decls.functions.entries().map(|(id, it)| (id.into(), &it.name, it.linkage));
        let globals = decls.globals.entries().map(|(id, it)| (id.into(), &it.name, it.linkage));
        let data = decls.data.entries().map(|(id, it)| (id.into(), &it.name, it.linkage));
        let imports = functions.chain(globals).chain(data).filter(|it| it.2 == Linkage::Import);
        imports.filter_map(|(symbol, name, _)| Some((symbol, self.0(name)?))).collect()
    }
}

impl fmt::Debug for CLibrary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("CLibrary").finish_non_exhaustive()
    }
}
