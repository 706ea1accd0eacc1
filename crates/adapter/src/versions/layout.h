#pragma once

namespace skipstone {

// Where the layout check opens its database in memory. The preload library leaves that one alone.
constexpr char kLayoutCheckPath[] = "/skipstone-layout-check";

}  // namespace skipstone
