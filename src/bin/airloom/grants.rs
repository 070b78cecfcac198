//! `--dir` and `--env`: what a WASI program may reach.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use airloom::front::wasm::wasi::Wasi;
use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::output::Failure;

#[derive(Args, Default)]
pub struct Grants {
    /// Let a WASI program read and change all in this folder, which it knows as GUEST [default GUEST: HOST]
    #[arg(long, value_name = "HOST[::GUEST]", value_parser = OsStringValueParser::new().try_map(Folder::parse))]
    dir: Vec<Folder>,
    /// Give a WASI program a variable of its environment, which is otherwise empty
    #[arg(long, value_name = "NAME=VALUE", value_parser = OsStringValueParser::new().try_map(Variable::parse))]
    env: Vec<Variable>,
}

impl Grants {
    pub fn is_empty(&self) -> bool {
        self.dir.is_empty() && self.env.is_empty()
    }

    pub fn given_to(&self, mut wasi: Wasi) -> Result<Wasi, Failure> {
        for Folder { host, guest } in &self.dir {
            wasi = wasi.dir(host, guest).map_err(|error| Failure::io("open the folder", host, &error))?;
        }
        for Variable { name, value } in &self.env {
            wasi = wasi.env(name, value).map_err(|error| Failure::Usage(error.to_string()))?;
        }
        Ok(wasi)
    }
}

#[derive(Clone)]
struct Folder {
    host: PathBuf,
    guest: Vec<u8>,
}

impl Folder {
    /// The last `::` divides the two, so that any folder of the host can be named.
    fn parse(text: OsString) -> Result<Folder, &'static str> {
        let bytes = text.as_encoded_bytes();
        let (host, guest) = match bytes.windows(2).rposition(|pair| pair == b"::") {
            Some(at) => (&bytes[..at], &bytes[at + 2..]),
            None => (bytes, bytes),
        };
        if host.is_empty() || guest.is_empty() {
            return Err("expected HOST or HOST::GUEST");
        }
        // SAFETY: these are the bytes of an `OsStr`, whole or cut just before an ASCII character.
        let host = unsafe { OsStr::from_encoded_bytes_unchecked(host) };
        Ok(Folder { host: host.into(), guest: guest.into() })
    }
}

#[derive(Clone)]
struct Variable {
    name: Vec<u8>,
    value: Vec<u8>,
}

impl Variable {
    fn parse(text: OsString) -> Result<Variable, &'static str> {
        let bytes = text.as_encoded_bytes();
        match bytes.iter().position(|&byte| byte == b'=') {
            Some(at @ 1..) => Ok(Variable { name: bytes[..at].into(), value: bytes[at + 1..].into() }),
            _ => Err("expected NAME=VALUE"),
        }
    }
}
