import { tagged } from '../../redis/keys.js';

export const leasesKey = (key: string): string => `latchwork_leases:${tagged(key)}`;
export const expirableLeasesKey = (key: string): string => `${tagged(key)}:timeout`;
export const recordKey = (key: string): string => `latchwork_permits:${tagged(key)}`;
