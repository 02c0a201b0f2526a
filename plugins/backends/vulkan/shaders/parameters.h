// Push constants and the numbers in them. This file is both GLSL and C++.

// An Address points at weights, which never change. Everything that a step writes is bound through
// descriptors instead, where the validation layers can follow it. Zero means that there is none.

const uint kIdentity = 0;
const uint kSilu = 1;
const uint kGelu = 2;
const uint kGeluTanh = 3;
const uint kRelu = 4;
const uint kSigmoid = 5;
const uint kTanh = 6;
const uint kSoftplus = 7;

// What is done with a result and a second operand.
const uint kAlone = 0;
const uint kAdd = 1;
const uint kMultiply = 2;

// What a packed matrix holds.
const uint kCodes = 0;
const uint kCodebookCodes = 1;
const uint kGridPoints = 2;
const uint kF32Weights = 3;
const uint kF16Weights = 4;
const uint kBf16Weights = 5;

// The form in which a product reads its activations.
const uint kFloats = 0;
const uint kHalves = 1;
const uint kBytes = 2;
const uint kTwoHalves = 3;  // each unit in f16, and then what that rounding has lost

const uint kMostReads = 6;  // bindings, which come before those that are written
const uint kMostWrites = 3;
const uint kUnitSize = 32;  // neighbouring weights of one output, which one thread decodes
const uint kPanelRows = 8;  // outputs whose units are stored side by side
const uint kPageSize = 64;
const uint kHeadPadding = 16;  // cached keys and values are padded to a multiple of this
const uint kKeyBlock = 128;    // positions that the attention shader takes at once
const uint kMostSplits = 32;
const uint kMostExperts = 1024;
const uint kLargestHadamard = 4096;
const uint kTopSlice = 4096;  // values among which one workgroup finds the largest

struct MatrixPart {
  Address weights;
  Address bias;
  uint outputs;
  uint first_tile;
};

// Up to three matrices on one input, or, if gated, activation(first) * second.
struct MatmulParameters {
  MatrixPart parts[3];
  Address table;  // of the codebook or the grid
  Address gain;
  float epsilon;  // of an RMS norm on the input; negative if there is none
  uint width;
  uint rows;  // of the result; with experts, one for each choice
  uint experts;
  uint choices;        // of a token
  uint rows_an_input;  // that share a row of the input
};

struct GroupParameters {
  uint rows;
  uint choices;
  uint experts;
  uint tile_rows;
  uint tiles;
};

// In this order: a choice of rows, a slice, an affine function, an activation, a second operand.
struct MapParameters {
  Address fixed_operand;
  uint size;
  uint input_size;
  uint gathers;
  uint first;
  uint count;
  uint input_width;
  uint is_affine;
  float low;
  float high;
  float scale;
  float offset;
  uint activation;
  uint combine;
  uint operand_size;
};

struct NormParameters {
  Address gain;
  Address bias;
  uint width;
  uint centered;
  float divisor;
  float epsilon;
  uint combine;
};

struct HeadsPart {
  Address gain;
  float epsilon;  // negative if the heads are not normalized
  uint heads;
  uint width;
  uint rotated;
};

struct HeadsParameters {
  HeadsPart parts[3];  // queries, keys, values
  uint pairs;
  uint adjacent;
  uint exact;  // the cache holds f32
};

struct AttentionParameters {
  Address sinks;
  float scale;  // for scores in base 2
  uint kv_heads;
  uint group;  // query heads for each of those
  uint key_dim;
  uint value_dim;
  uint splits;
};

struct ConvolutionParameters {
  Address weights;
  uint channels;
  uint taps;
  uint activation;
};

struct DeltaParameters {
  uint heads;
  uint key_heads;
  uint value_dim;
  uint tiled;
  uint rows;
};

struct RouteParameters {
  uint experts;
  uint choices;
  uint renormalize;
};

struct ExpertSumParameters {
  uint width;
  uint choices;
  uint combine;
};

struct HadamardParameters {
  Address negated;
  uint size;
  uint width;
  uint block;
  uint outer;
  uint inner;
  uint undoes;
};

struct TopParameters {
  uint width;
  uint count;
};
