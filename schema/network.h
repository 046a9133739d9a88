#pragma once
#include <array>
#include <cstdint>

// How an event stores a socket's address and a packet. Recordings depend on these layouts.
namespace schema {

/// A socket's address is stored as the kernel has it, in the room of a struct sockaddr_un.
constexpr unsigned kSocketAddressSize = 110;

/// What the headers of an sk_buff say.
struct Packet {
  enum Network : std::uint16_t { kNotSet = 0, kNotIp = 1, kIpv4 = 4, kIpv6 = 6 };
  enum Transport : std::uint16_t {
    kUnread = 0,  // It is not set yet, or lies in a page of the packet.
    kPorts = 1,
    kIcmp = 2,  // The bytes of `source_port` are its type and its code.
    kLaterFragment = 3,
    kWithoutPorts = 4,
  };
  using Address = std::array<std::uint8_t, 16>;  // IPv4's is mapped, as in ::ffff:10.0.0.1.

  std::uint16_t network;
  std::uint16_t ether_type;  // Big-endian, like the ports.
  Address source;
  Address destination;
  std::uint16_t transport;
  std::uint8_t protocol;
  std::uint8_t unused;
  std::uint16_t source_port;
  std::uint16_t destination_port;
  std::uint32_t length;  // From the IP header on, if there is one.
};

}  // namespace schema
