//! The pages of the manual that hold Rust, so that it runs among the doctests.

macro_rules! pages {
    ($($name:ident $path:literal)*) => {$(
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    backends "../docs/backends.md"
    data "../docs/data.md"
    dialects "../docs/dialects.md"
    embedding "../docs/embedding.md"
    limits "../docs/limits.md"
    machine "../docs/machine.md"
    objects "../docs/objects.md"
    routing "../docs/routing.md"
    ssa "../docs/ssa.md"
    vectors "../docs/vectors.md"
    wasi "../docs/wasi.md"
    wasm "../docs/wasm.md"
}
