//! Stops the build if a kernel was edited after its cubins were made.
//!
//! The first line of each table of cubins ends with the fingerprint that its source had.

use std::path::{Path, PathBuf};
use std::{env, fs};

const DEVICE_CODE: &str = "src/runtime/device";
const PORTS: &str = "src/runtime/ports.rs";

fn main() {
    let device: Vec<u8> = listed(DEVICE_CODE).iter().flat_map(|path| code_of(path)).collect();
    let (mut now, mut stale) = (Vec::new(), Vec::new());
    // The list of ports says which file goes with a table, since an export may have moved it.
    let ports = fs::read_to_string(PORTS).unwrap_or_else(|error| panic!("{PORTS}: {error}"));
    let values = |key: &'static str| ports.split(key).skip(1).filter_map(|rest| rest.split('"').next());
    for (folder, source) in values("folder: \"").zip(values("source: \"")) {
        let table = fs::read_to_string(format!("kernels/{folder}/cubins.rs")).unwrap_or_default();
        let fingerprint = format!("{:08x}", crc32(device.iter().chain(&code_of(Path::new(source)))));
        if !table.lines().next().is_some_and(|line| line.trim_end().ends_with(&fingerprint)) {
            stale.push(source);
        }
        now.push(format!("{source}={fingerprint}"));
    }
    println!("cargo::rerun-if-changed=src\ncargo::rerun-if-changed=kernels");
    println!("cargo::rustc-env=KERNEL_FINGERPRINTS={}", now.join(" "));
    println!("cargo::rustc-env=STALE_KERNELS={}", stale.join(" "));
    // With `jit`, stale cubins are left unused.
    if !stale.is_empty() && env::var_os("CARGO_FEATURE_JIT").is_none() {
        let (sources, name) = (stale.join(", "), env!("CARGO_PKG_NAME"));
        println!(
            "cargo::error=The cubins are older than an edit of {sources}, or of {DEVICE_CODE}. Renew them with \
             `cargo run -p {name} --features jit --example renew`; README.md says what that needs."
        );
    }
}

/// Without editors' leftovers.
fn listed(folder: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = paths.filter(|path| path.extension() == Some("rs".as_ref()) && !is_hidden(path)).collect();
    paths.sort();
    paths
}

/// Without spaces, line ends, a byte-order mark, and lines that are only a comment.
fn code_of(path: &Path) -> Vec<u8> {
    let text = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let lines = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text).split(|&byte| byte == b'\n');
    let code = lines.filter(|line| !line.trim_ascii_start().starts_with(b"//"));
    code.flatten().copied().filter(|byte| !byte.is_ascii_whitespace()).collect()
}

fn crc32<'a>(bytes: impl Iterator<Item = &'a u8>) -> u32 {
    let step = |crc: u32, _| (crc >> 1) ^ (0xedb8_8320 * (crc & 1));
    let table: [u32; 256] = std::array::from_fn(|byte| (0..8).fold(byte as u32, step));
    !bytes.fold(!0, |crc, &byte| (crc >> 8) ^ table[usize::from(crc as u8 ^ byte)])
}
