#!/usr/bin/env python3
"""Write encodings.gguf: random blocks of each type, and the gguf package's values for them.

Q1_0 and Q2_0 need the package in llama.cpp's gguf-py folder, which is newer than the released one.
"""

from pathlib import Path

import gguf
import numpy as np

TYPES = ["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q5_0", "Q4_K", "Q5_K", "Q6_K"]
TYPES += ["Q4_1", "Q5_1", "Q2_K", "Q3_K", "IQ4_NL", "IQ4_XS", "MXFP4"]
TYPES += ["TQ1_0", "TQ2_0", "Q1_0", "Q2_0"]
TYPES += ["IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S"]
ROWS, COLUMNS = 2, 256


def main() -> None:
    writer = gguf.GGUFWriter(Path(__file__).parent / "encodings.gguf", "encodings")
    for name in TYPES:
        kind = gguf.GGMLQuantizationType[name]
        block_size, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        generator = np.random.default_rng(int(kind))
        blocks: list[np.typing.NDArray[np.uint8]] = []
        while len(blocks) < ROWS * COLUMNS // block_size:
            block = generator.integers(256, size=block_bytes, dtype=np.uint8)
            with np.errstate(invalid="ignore", over="ignore"):
                if np.isfinite(gguf.dequantize(block, kind)).all():
                    blocks.append(block)
        stored = np.concatenate(blocks).reshape(ROWS, -1)
        writer.add_tensor(name, stored, raw_dtype=kind)
        writer.add_tensor(f"{name}.values", gguf.dequantize(stored, kind))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
