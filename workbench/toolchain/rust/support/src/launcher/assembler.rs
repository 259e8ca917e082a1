//! The assembler that safe entries rest on. It masks a tile outside its array, which Tile IR does not promise.

use cutile::cutile_compiler::cuda_tile_runtime_utils::{tileiras_binary, tileiras_fingerprint};

use super::require::ensure;
use super::LaunchError;

const VERSION: &str = "13.5.37";

pub(crate) fn require_known_assembler() -> Result<(), LaunchError> {
    ensure(is_known(tileiras_fingerprint()), || {
        format!(
            "a safe kernel needs the assembler {VERSION}, and {} is missing or another. Run `pip install \
             nvidia-cuda-tileiras=={VERSION} nvidia-cuda-nvcc=={VERSION} nvidia-nvvm=={VERSION}`, and set \
             CUTILE_TILEIRAS_PATH to its `tileiras`",
            tileiras_binary().display()
        )
    })
}

/// `banner` is what `tileiras --version` prints.
fn is_known(banner: &str) -> bool {
    banner.split_whitespace().any(|word| word.strip_prefix('V') == Some(VERSION))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_version_is_known() {
        let banner = |version: &str| format!("Cuda compilation tools, release 13.5, V{version}\nBuild local");
        assert!(is_known(&banner(VERSION)));
        assert!(!is_known(&banner("13.5.79")) && !is_known(&banner(&format!("{VERSION}0"))) && !is_known(""));
    }
}
