//! The code by which the host enters a program and a program leaves, which all programs share.

use std::sync::{Once, OnceLock};

use super::gdb::Described;
use super::image::CodeImage;
use super::leave::call_foreign;
use super::unwind::Registration;
use crate::backend::Options;
use crate::backend::linking::Placed;
use crate::backend::target::HOST;
use crate::codegen::host::Stub;
use crate::diag::Diagnostic;
use crate::mir::Class;
use crate::mir::abi::WORD;
use crate::runtime::os;

/// The address of each stub.
pub(super) struct Stubs {
    pub enter: usize,
    pub call_with_integers: usize,
    pub call_with_words: usize,
    pub call_with_vectors: usize,
    pub call_foreign: usize,
    unwind_table: usize,
    registered: Once,
    _described: Option<Described>,
    _code: os::Code,
}

impl Stubs {
    /// Programs that are named for perf or gdb have stubs of their own, which are named too.
    pub fn shared(options: &Options) -> Result<&'static Stubs, Diagnostic> {
        static STUBS: [[OnceLock<Stubs>; 2]; 2] = [const { [const { OnceLock::new() }; 2] }; 2];
        let shared = &STUBS[usize::from(options.perf_map)][usize::from(options.gdb)];
        if let Some(stubs) = shared.get() {
            return Ok(stubs);
        }
        let stubs = Stubs::load(options)?;
        Ok(shared.get_or_init(|| stubs))
    }

    fn load(options: &Options) -> Result<Stubs, Diagnostic> {
        let vector_bytes = HOST.target.width(Class::Vector);
        let stubs = [
            ("<enter>", Stub::Enter),
            ("<call program with integers>", Stub::CallProgram { vector_bytes: 0 }),
            ("<call program>", Stub::CallProgram { vector_bytes: WORD as u8 }),
            ("<call program with vectors>", Stub::CallProgram { vector_bytes }),
            ("<foreign>", Stub::CallForeign { handler: call_foreign as *const () as usize }),
        ];
        let stubs = stubs.map(|(name, stub)| (name, (HOST.stub)(stub)));
        let mut image = CodeImage::default();
        let placed = stubs.each_ref().map(|(name, code)| Placed {
            name: (*name).into(),
            is_external: true,
            code,
            start: image.append(code) as usize,
        });
        let frames = image.append_frames(placed.iter().map(|it| (it.code, it.start as u32)));
        let code = image.load(options)?;
        let [enter, call_with_integers, call_with_words, call_with_vectors, call_foreign] =
            placed.each_ref().map(|it| code.address + it.start);
        Ok(Stubs {
            enter,
            call_with_integers,
            call_with_words,
            call_with_vectors,
            call_foreign,
            unwind_table: code.address + frames,
            registered: Once::new(),
            _described: image.announce(&code, || placed.into(), &Default::default(), options)?,
            _code: code,
        })
    }

    /// Tells the process's unwinder about the stubs, unless it knows them already.
    pub fn register(&'static self) {
        // SAFETY: this is unwind data, in code that is never dropped.
        self.registered.call_once(|| unsafe { Registration::new(self.unwind_table) }.leak());
    }
}
