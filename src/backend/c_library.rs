//! Where the imports of a trusted program find C's functions and variables.

use std::sync::Arc;
use std::{fmt, io};

use rustc_hash::FxHashMap;

use crate::air::{Declarations, Linkage, Symbol};
use crate::runtime::os;

type Find = dyn Fn(&str) -> Option<Definition> + Send + Sync;

#[derive(Clone, Copy)]
enum Definition {
    /// The address of what a library defines itself.
    Own(usize),
    /// That of what it gets from a library that it needs, such as C's.
    Inherited(usize),
}

/// Addresses by name. Only `compile_trusted` asks it; an import that it lacks is left to the host.
#[derive(Clone)]
pub struct CLibrary(Arc<Find>);

impl CLibrary {
    /// A library of whatever `find` gives.
    pub fn new(find: impl Fn(&str) -> Option<usize> + Send + Sync + 'static) -> CLibrary {
        CLibrary(Arc::new(move |name| find(name).map(Definition::Own)))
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
            Some(if library.holds(address) {
                Definition::Own(address)
            } else {
                Definition::Inherited(address)
            })
        })))
    }

    /// Looks in `other` for what this one lacks. As in a linker, what either defines itself comes before what the
    /// libraries that they need do.
    pub fn or(self, other: CLibrary) -> CLibrary {
        CLibrary(Arc::new(move |name| match self.0(name) {
            None => other.0(name),
            Some(inherited @ Definition::Inherited(_)) => {
                other.0(name).filter(|it| matches!(it, Definition::Own(_))).or(Some(inherited))
            }
            own => own,
        }))
    }

    pub(crate) fn without(self, names: Vec<String>) -> CLibrary {
        CLibrary(Arc::new(move |name| self.0(name).filter(|_| names.iter().all(|it| it != name))))
    }

    /// Writes out what C's streams have buffered. Call it before printing after a program that may have.
    pub fn flush_streams() -> io::Result<()> {
        os::flush_c_streams()
    }

    /// The imports that it has.
    pub(super) fn resolve(&self, decls: &Declarations) -> FxHashMap<Symbol, usize> {
        let functions = decls.functions.entries().map(|(id, it)| (id.into(), &it.name, it.linkage));
        let globals = decls.globals.entries().map(|(id, it)| (id.into(), &it.name, it.linkage));
        let data = decls.data.entries().map(|(id, it)| (id.into(), &it.name, it.linkage));
        let imports = functions.chain(globals).chain(data).filter(|it| it.2 == Linkage::Import);
        let address = |(Definition::Own(address) | Definition::Inherited(address))| address;
        imports.filter_map(|(symbol, name, _)| Some((symbol, address(self.0(name)?)))).collect()
    }
}

impl fmt::Debug for CLibrary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("CLibrary").finish_non_exhaustive()
    }
}
