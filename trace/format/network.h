#pragma once
#include <string_view>
#include <vector>

#include "trace/format/buffer.h"
#include "trace/format/field.h"

// Sockets' addresses and packets, from the bytes that schema/network.h describes.
namespace trace::format {

/// family, addr and port, with offsets from the start of the address.
[[nodiscard]] std::vector<Field> socket_address_members();
/// proto, saddr, sport, daddr, dport and len, in the same way.
[[nodiscard]] std::vector<Field> packet_members();

/// 127.0.0.1:4242, [::1]:80, a socket's path, or only the family.
void add_socket_address(Buffer& out, std::string_view bytes);
/// "udp 127.0.0.1:44875 > 127.0.0.9:53 len=39"
void add_packet(Buffer& out, std::string_view bytes);

}  // namespace trace::format
