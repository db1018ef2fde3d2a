/** The inventory.json that `openstack-lab up --ovn` writes. */
export interface Inventory {
  auth_url: string;
  network_url: string;
  /** Listens only after `up --new-defaults`. */
  new_defaults_network_url: string;
  compute_url: string;
  region: string;
  project_id: string;
  user_id: string;
  /** 203.0.113.0/24, the gateway network of the router. */
  external_network_id: string;
  /** 198.51.100.128/25, an external network with no router. */
  unrouted_network_id: string;
  network_id: string;
  subnet_id: string;
  router_id: string;
  router_snat_address: string;
  security_group_id: string;
  image_id: string;
  flavor_id: string;
  validators: InventoryValidator[];
  floating_ips: { id: string; address: string }[];
}

export interface InventoryValidator {
  name: string;
  /** The network namespace that is bound to the port. */
  namespace: string;
  server_id: string;
  port_id: string;
  mac_address: string;
  /** The first of `fixed_ips`. */
  fixed_ip: string;
  fixed_ips: string[];
}
