//! Port of the operator `shares_of_rows:shares_of_rows`.

use tileport_support::kernels::ROW_SHARES_ROW_SHARES as ROW_SHARES;
use tileport_support::ops::*;

pub fn shares_of_rows(gpu: &dyn Device, x: &DynTensor, floor: f64) -> Result<DynTensor> {
    if x.ndim() != 2 {
        return Err(raise("ValueError", format!("expected a matrix, got {} axes", x.ndim())));
    }
    let [rows, columns] = x.dims()?;
    let out = gpu.empty([rows, columns], x.dtype())?;
    // A narrow matrix fits one tile.
    let tile = min(shl(1, bit_length(columns - 1))?, 32);
    gpu.launch([ceil_div(rows, 4)?], ROW_SHARES, &[x, &out, &floor, &4, &tile])?;
    Ok(out)
}
