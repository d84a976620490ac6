import { Column, CreateDateColumn, Entity, PrimaryColumn } from 'typeorm';
import type { SenderRateLimitSetting } from '../protocol/settings.js';

@Entity('client')
export class Client {
  @PrimaryColumn('text', { primaryKeyConstraintName: 'client_pkey' })
  name!: string;

  @Column('text', { array: true })
  canSend!: string[];

  @Column('jsonb', { nullable: true })
  rateLimit!: SenderRateLimitSetting | null;

  @CreateDateColumn({ type: 'timestamptz' })
  createdAt!: Date;
}
