#pragma once

#include "batchmill/array.h"
#include "batchmill/batch.h"
#include "batchmill/byte_source.h"
#include "batchmill/dataset.h"
#include "batchmill/error.h"
#include "batchmill/hooks.h"
#include "batchmill/inspect.h"
#include "batchmill/loader.h"
#include "batchmill/open.h"
#include "batchmill/schema.h"
#include "batchmill/transform.h"
